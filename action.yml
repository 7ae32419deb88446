name: planverify
description: Fails a change that makes a GPU collective plan hang, race, compute the wrong thing or slow down.
branding:
  icon: check-circle
  color: green

inputs:
  suite:
    description: The suite file.
    default: planverify.yml
  against:
    description: A git revision to compare times with, in place of the suite's baseline. It is fetched if missing.
  threshold:
    description: The slowdown that still passes, such as 2%, in place of the suite's.
  entries:
    description: The entries of the matrix to check, one a line. By default all.
  sarif:
    description: Where to write a SARIF report.
  junit:
    description: Where to write a JUnit report.
  json:
    description: Where to write the JSON report.
  binary:
    description: An installed planverify. By default the action builds its own, on Debian or Ubuntu, and caches it.

outputs:
  status:
    description: 0 passed, 1 a fault, 2 bad input, 3 undecided.
    value: ${{ steps.check.outputs.status }}

runs:
  using: composite
  steps:
    - id: sources
      if: inputs.binary == ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/tools/action" identify'
    - id: cache
      if: inputs.binary == ''
      uses: actions/cache/restore@v4
      with:
        key: ${{ steps.sources.outputs.key }}
        path: ${{ steps.sources.outputs.folder }}
    - if: inputs.binary == ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/tools/action" install'
    # Saved at once, since a check that fails would skip a save at the end of the job.
    - if: inputs.binary == '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        key: ${{ steps.sources.outputs.key }}
        path: ${{ steps.sources.outputs.folder }}
    - id: check
      shell: bash
      run: '"$GITHUB_ACTION_PATH/tools/action" check'
      env:
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_AGAINST: ${{ inputs.against }}
        INPUT_THRESHOLD: ${{ inputs.threshold }}
        INPUT_ENTRIES: ${{ inputs.entries }}
        INPUT_SARIF: ${{ inputs.sarif }}
        INPUT_JUNIT: ${{ inputs.junit }}
        INPUT_JSON: ${{ inputs.json }}
        INPUT_BINARY: ${{ inputs.binary }}
