# A GitHub Actions workflow: copy it to .github/workflows/, and put your copy of anchor-plugin in the pip line.
# Reviewing an MMDetection config runs its Python, so the job has no secrets and cannot write.
name: anchors
on: pull_request
permissions:
  contents: read
jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2  # the merge commit and the branch it goes into
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "./third_party/anchor-plugin[mmdet]"
      - run: anchor-plugin review --base HEAD^ --format markdown >> "$GITHUB_STEP_SUMMARY"
