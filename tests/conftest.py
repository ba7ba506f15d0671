"""The longest tests start first, so that no worker is left alone with one at the end."""

LONGEST = (
    "test_the_examples_run[choosing",
    "test_the_examples_run[reduction",
    "test_the_examples_run[measuring",
    "test_the_default_regression_",
    "test_the_4x4_is_as_fast_as_promised",
    "test_a_networks_estimate_is_within_a_tenth_of_its_whole_netlist",
    "test_the_synthesised_netlist_passes_the_bench",
    "test_the_analytical_model_agrees_across_payload_and_delay",
    "test_a_million_packets_arrive_once_and_in_order",
    "test_it_generates_verilog_that_icarus_reads[Mesh_64_64",
    "test_it_generates_verilog_that_icarus_reads[mesh_4x4-arity-maximum",
    "test_the_recorded_defaults_are_what_the_rtl_measures",
)
"""How the names begin of those that take minutes."""


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.name.startswith(LONGEST))
