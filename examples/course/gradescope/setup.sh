#!/bin/bash
# Gradescope runs this once, to build the grader. Zip it with run_autograder, busloom's wheel, and your lab's folder.
set -euo pipefail
apt-get update
apt-get install -y g++ make python3.11-venv libpython3.11
python3.11 -m venv /opt/busloom
/opt/busloom/bin/pip install /autograder/source/busloom-*.whl

# Checking an empty submission installs the lab's tools, so that no student's run has to.
mkdir -p /tmp/empty/submission
ln -s /autograder/source /tmp/empty/source
echo '{"users": [{"email": "nobody"}]}' > /tmp/empty/submission_metadata.json
(cd /tmp/empty && bash source/run_autograder)
