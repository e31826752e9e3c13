#!/usr/bin/env bash
# Runs the schema gate for action.yml, which describes the INPUT_ variables.
set -euo pipefail

program=${INPUT_PROGRAM:-$RUNNER_TEMP/counterfoil}
work=$(mktemp -d "$RUNNER_TEMP/schema-gate.XXXXXX")
report=$work/report.md
status=0
flags=(--markdown "--requester=$INPUT_REQUESTER")
while IFS= read -r source; do
  [[ -z $source ]] || flags+=("--catalog=$source")
done <<<"$INPUT_CATALOG"

# The runner would obey a line of a name that starts with two colons.
resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$resume"
exec 2>&1

cannot_judge() {
  echo "$1"
  status=2
}

# gate KIND ARG... keeps the worst exit status.
gate() {
  local ended=0
  "$program" gate "$1" "${flags[@]}" "${@:2}" >>"$report" || ended=$?
  ((ended <= 1)) || ended=2
  ((ended <= status)) || status=$ended
}

judge_migrations() {
  local line pathspecs=() files=()
  while IFS= read -r line; do
    [[ -z $line ]] || pathspecs+=("$line")
  done <<<"$INPUT_MIGRATIONS"
  if [[ -z $INPUT_BASE ]] ||
    ! git diff -z --name-only --relative --diff-filter=d --end-of-options "$INPUT_BASE...HEAD" -- "${pathspecs[@]}" | sort -zV >"$work/files"; then
    cannot_judge "Cannot list the changed migrations. Check out with fetch-depth: 0, and outside a pull request give base."
    return
  fi
  while IFS= read -r -d '' line; do
    files+=("./$line")
  done <"$work/files"
  ((${#files[@]} == 0)) || gate sql "--platform=$INPUT_PLATFORM" -- "${files[@]}"
}

# post rewrites the comment of an earlier run, or adds one.
post() {
  local marker id issues=repos/$GITHUB_REPOSITORY/issues
  marker="<!-- counterfoil $(git hash-object --stdin <<<"$INPUT_COMMENT") -->"
  {
    echo "$marker"
    # GitHub takes 65,536 characters, and a cut could end a quotation early.
    if (($(wc -c <"$report") < 65000)); then
      cat "$report"
    else
      echo "The schema gate's report is too long for a comment. It is in the job's summary."
    fi
  } >"$work/comment.md"
  id=$(gh api --paginate "$issues/$PULL_REQUEST/comments" \
    --jq ".[] | select(.user.type == \"Bot\" and (.body | startswith(\"$marker\"))) | .id") || return
  if [[ -n $id ]]; then
    gh api --silent --method PATCH "$issues/comments/${id##*$'\n'}" --field "body=@$work/comment.md"
  elif [[ $judged ]]; then
    gh api --silent --method POST "$issues/$PULL_REQUEST/comments" --field "body=@$work/comment.md"
  fi
}

: >"$report"
if [[ -n $INPUT_OLD && -n $INPUT_NEW ]]; then
  gate diff -- "$INPUT_OLD" "$INPUT_NEW"
elif [[ -n $INPUT_OLD$INPUT_NEW || -z $INPUT_MIGRATIONS ]]; then
  cannot_judge "Give both old and new, or migrations."
fi
[[ -z $INPUT_MIGRATIONS ]] || judge_migrations

judged=yes
if ((status == 2)); then
  printf '\n**The schema gate could not judge all of this change.** The log of the job says why.\n' >>"$report"
elif [[ ! -s $report ]]; then
  judged=
  echo "The schema gate found no changed migration." >"$report"
fi
cat "$report"
cat "$report" >>"$GITHUB_STEP_SUMMARY"
printf 'status=%s\nreport=%s\n' "$status" "$report" >>"$GITHUB_OUTPUT"

posted=yes
if [[ -n $INPUT_COMMENT && -n $PULL_REQUEST ]]; then
  post || posted=
fi
echo "::$resume::"
[[ $posted ]] || echo "::warning::Cannot comment. The token needs pull-requests: write, which that of a fork's pull request lacks."
exit "$status"
