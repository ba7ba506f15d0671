# Put this in .github/workflows/ of the assignment's template repository, and busloom's wheel in .github/.
# Each student starts the lab with their repository's name: busloom lab start bus --student REPOSITORY -o lab
name: Autograding Tests
on: [push, workflow_dispatch, repository_dispatch]
permissions:
  checks: write
  actions: read
  contents: read
env:
  LAB: bus # one of busloom's, or the path of your own in the repository
jobs:
  run-autograding-tests:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/busloom
          key: busloom-${{ hashFiles('.github/*.whl') }}
      - run: pip install .github/busloom-*.whl
      - name: Mark the lab
        id: lab
        run: |
          busloom lab check . --lab "$LAB" --student="${GITHUB_REPOSITORY#*/}" --gradescope "$RUNNER_TEMP/results.json" || test $? = 1
          python - "$RUNNER_TEMP/results.json" >> "$GITHUB_OUTPUT" <<'END'
          import base64, json, sys
          tests = json.load(open(sys.argv[1]))["tests"]
          for test in tests:
              test.update(status=test["status"].removesuffix("ed"), line_no=0)
          status = "pass" if all(test["status"] == "pass" for test in tests) else "fail"
          result = {"status": status, "max_score": sum(test["max_score"] for test in tests), "tests": tests}
          print("result=" + base64.b64encode(json.dumps(result).encode()).decode())
          END
      - uses: classroom-resources/autograding-grading-reporter@v1
        env:
          LAB_RESULTS: ${{ steps.lab.outputs.result }}
        with:
          runners: lab
