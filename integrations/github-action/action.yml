name: Counterfoil schema gate
description: Judges a pull request's migrations or dbt manifests, and comments on it.

inputs:
  old:
    description: The catalog before the change, such as the base branch's dbt target folder. Needs new.
  new:
    description: The catalog after the change.
  migrations:
    description: Git pathspecs of migration files, one a line. Those that differ from base are judged.
  base:
    description: The commit that migrations are compared with. It must have been fetched.
    default: ${{ github.event.pull_request.base.sha }}
  catalog:
    description: Sources that know owners and consumers, one a line.
  platform:
    description: The database system of the migrations, such as postgres.
  requester:
    description: Who asks, and so cannot approve.
    default: ${{ github.event.pull_request.user.login || github.actor }}
  comment:
    description: The name of the comment that each run rewrites. Leave it empty to post none.
    default: schema-gate
  token:
    description: A token that may write to pull requests.
    default: ${{ github.token }}
  program:
    description: An installed counterfoil. Without it, the action builds the version that it came with.

outputs:
  status:
    description: 0 if the change passes, 1 if it is held, and 2 if it could not be judged.
    value: ${{ steps.gate.outputs.status }}
  report:
    description: The path of the report, in Markdown.
    value: ${{ steps.gate.outputs.report }}

# Inputs reach the scripts only as variables, so that none can become code.
runs:
  using: composite
  steps:
    - if: inputs.program == ''
      uses: actions/setup-go@v6
      with:
        go-version: stable
        cache: false
    - if: inputs.program == ''
      shell: bash
      run: go build -C "$GITHUB_ACTION_PATH/../.." -o "$RUNNER_TEMP/counterfoil" ./cmd/counterfoil
    - id: gate
      shell: bash
      env:
        INPUT_OLD: ${{ inputs.old }}
        INPUT_NEW: ${{ inputs.new }}
        INPUT_MIGRATIONS: ${{ inputs.migrations }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_CATALOG: ${{ inputs.catalog }}
        INPUT_PLATFORM: ${{ inputs.platform }}
        INPUT_REQUESTER: ${{ inputs.requester }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_PROGRAM: ${{ inputs.program }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        GH_TOKEN: ${{ inputs.token }}
      run: bash "$GITHUB_ACTION_PATH/gate.sh"
