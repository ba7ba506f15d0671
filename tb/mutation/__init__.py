"""Testing the tests: faults are planted in a design, and its benches must catch them."""
