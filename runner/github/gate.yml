# Gates pull requests on the series <<name>>. Make the status "science-engine/<<name>>" a required check.
# Written by `science-engine init --ci`, and yours to edit. Science Engine's docs/github.md explains it.
name: Gate on <<name>>

on:
  pull_request:
  schedule:
    - cron: "23 5 * * 1"

permissions: {}

# One at a time, and none is cut short, so that each sees the run before it.
concurrency:
  group: science-engine-<<name>>-${{ github.event.pull_request.number || 'weekly' }}

env:
  GATE_PROJECT: <<project>>
  GATE_PLAN: <<plan>>
  GATE_EVENTS: <<events>>
  GATE_BRANCH: ${{ github.head_ref || github.ref_name }}
  # This branch has a copy of every run, in a folder for each pull request.
  GATE_ARCHIVE: science-engine-runs/<<name_of_a_branch>>
  GATE_FOLDER: ${{ github.event.pull_request.number || 'weekly' }}

defaults:
  run:
    shell: bash

jobs:
  # It runs the branch's code, so its token can only read.
  run:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    outputs:
      commit: ${{ steps.checked_out.outputs.commit }}
      runs: ${{ steps.gathered.outputs.artifact }}
    steps:
      - name: Refuse a fork
        if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name != github.repository
        run: |
          echo "::error::A fork's code gets no secret. Review it, push it to a branch here, and open a pull request from that."
          exit 1

      - uses: actions/checkout@v6
        with:
          # By name, since a re-run would get the old commit, which lacks the last run.
          ref: refs/heads/${{ env.GATE_BRANCH }}
          fetch-depth: 0
          persist-credentials: false
          <<checkout>>

      - name: Bring back any run that the branch lacks
        id: checked_out
        run: |
          echo "commit=$(git rev-parse HEAD)" >>"$GITHUB_OUTPUT"
          archived=refs/remotes/origin/$GATE_ARCHIVE:$GATE_FOLDER
          git cat-file -e "$archived" 2>/dev/null || exit 0
          mkdir -p "$RUNNER_TEMP/archive" "$GATE_EVENTS"
          git archive "$archived" | tar -x -C "$RUNNER_TEMP/archive"
          size() { find "$1" -name '*.jsonl' -exec cat {} + 2>/dev/null | wc -c; }
          for ledger in "$RUNNER_TEMP"/archive/*; do
            if (($(size "$ledger") > $(size "$GATE_EVENTS/${ledger##*/}"))); then
              cp -R "$ledger" "$GATE_EVENTS"
            fi
          done

      - uses: actions/setup-python@v6
        with:
          python-version: "<<python>>"

      - name: Install Science Engine
        env:
          SOURCE: <<source>>
        run: pip install "science-engine<<extras>> @ ${SOURCE:?set the repository variable SCIENCE_ENGINE_SOURCE}"

      # Install whatever your agent and your grader need here.

      - name: Run the gate
        id: gate
        timeout-minutes: 340
        env:
          SCIENCE_ENGINE_KEY: ${{ secrets.SCIENCE_ENGINE_KEY }}
          <<variables>>
        run: |
          again=()
          if [[ $GITHUB_EVENT_NAME == schedule || $GITHUB_RUN_ATTEMPT != 1 ]]; then again=(--again); fi
          cd "./$GATE_PROJECT"
          # Only this very process hears of a cancellation, and then it pauses the run.
          exec science-engine run "$GATE_PLAN" --require SUPPORTED<<options>> "${again[@]}"

      - name: Gather the runs that are not committed
        id: gathered
        if: always() && steps.gate.outcome != 'skipped'
        run: |
          for checkpoint in "$GATE_EVENTS"/*/checkpoint; do
            ledger=${checkpoint%/*}
            [[ $(git ls-files --others --modified -- "$checkpoint" "$ledger"/*.jsonl) ]] || continue
            science-engine publish "$ledger" || true  # A process that was killed may owe the folder lines.
            mkdir -p "$RUNNER_TEMP/runs/${ledger##*/}"
            cp "$checkpoint" "$ledger"/{*.jsonl,.gitattributes,.gitignore} "$RUNNER_TEMP/runs/${ledger##*/}"
            echo "artifact=runs-$GITHUB_RUN_ATTEMPT" >>"$GITHUB_OUTPUT"
          done

      - uses: actions/upload-artifact@v7
        if: always() && steps.gathered.outputs.artifact
        with:
          name: ${{ steps.gathered.outputs.artifact }}
          path: ${{ runner.temp }}/runs
          include-hidden-files: true

      - name: Write the summary and the report
        if: always() && steps.gate.outcome != 'skipped'
        env:
          SCIENCE_ENGINE_KEY: ${{ secrets.SCIENCE_ENGINE_KEY }}
          OUTCOME: ${{ steps.gate.outcome }}
        run: |
          if [[ $OUTCOME != success ]]; then
            printf '**The gate did not pass.** Its log says why.\n\n' >>"$GITHUB_STEP_SUMMARY"
          fi
          cd "./$GATE_PROJECT"
          # The run that speaks for this checkout need not be the series' latest.
          run=$(python -P -c '
          import sys, ledger_core
          sys.tracebacklimit = 0
          checkout = ledger_core.Checkout(sys.argv[1], allow_commands=True)
          found = ledger_core.Series(checkout).run_of_the_checkout()
          print(found[1] if found else "")' "$GATE_PLAN")
          [[ $run ]] || exit 0
          # As a stranger would write them: with no key, and no private text at hand, not even a tag's name.
          SCIENCE_ENGINE_KEY='' SCIENCE_ENGINE_HOME=$RUNNER_TEMP/stranger \
            science-engine report "$run" --markdown --html "$RUNNER_TEMP/report.html" >>"$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v7
        if: always() && steps.gate.outcome != 'skipped'
        with:
          name: report-${{ github.run_attempt }}
          path: ${{ runner.temp }}/report.html
          if-no-files-found: ignore

  # It can push, so it runs none of the branch's code, and is given no key.
  keep:
    needs: run
    if: always() && needs.run.outputs.commit
    runs-on: ubuntu-latest
    permissions:
      contents: write
      statuses: write
    steps:
      - uses: actions/checkout@v6
        with:
          ref: ${{ needs.run.outputs.commit }}
          token: ${{ secrets.SCIENCE_ENGINE_PUSH_TOKEN || github.token }}

      - uses: actions/download-artifact@v8
        if: needs.run.outputs.runs
        with:
          name: ${{ needs.run.outputs.runs }}
          path: ${{ runner.temp }}/runs

      - name: Commit the runs, pass or fail
        id: committed
        if: needs.run.outputs.runs
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"

          add_to() { # BRANCH FOLDER. The branch may have moved since the gate ran, or move now.
            for wait in 0 1 2 4; do
              sleep "$wait"
              if git fetch --quiet --depth=1 origin "refs/heads/$1"; then
                tip=$(git rev-parse FETCH_HEAD)
              elif [[ $1 == "$GATE_ARCHIVE" ]]; then
                tip=
              else
                continue
              fi
              git read-tree "${tip:---empty}" || return
              for file in "$RUNNER_TEMP"/runs/*/{*,.gitattributes,.gitignore}; do
                blob=$(git hash-object -w --no-filters "$file") || return
                git update-index --add --cacheinfo "100644,$blob,$2/${file#"$RUNNER_TEMP"/runs/}" || return
              done
              made=$tip
              if [[ -z $tip ]] || ! git diff-index --cached --quiet "$tip"; then
                made=$(git commit-tree ${tip:+-p "$tip"} -m "Record a run of <<name>>" "$(git write-tree)") || return
              fi
              git push --quiet origin "$made:refs/heads/$1" && return
            done
            return 1
          }

          add_to "$GATE_ARCHIVE" "$GATE_FOLDER"
          if ! add_to "$GATE_BRANCH" "$GATE_EVENTS"; then
            echo "::warning::The branch is protected or gone, so the run is only on $GATE_ARCHIVE. It counts all the same."
          elif [[ $tip == "$(git rev-parse HEAD)" ]]; then
            echo "commit=$made" >>"$GITHUB_OUTPUT"
          fi

      # A push with the job's token starts no check, so the commit that adds the run is told the outcome.
      - name: Set the status
        env:
          GH_TOKEN: ${{ github.token }}
          STATE: ${{ needs.run.result == 'success' && 'success' || 'failure' }}
          TESTED: ${{ needs.run.outputs.commit }}
          WITH_ITS_RUN: ${{ steps.committed.outputs.commit }}
        run: |
          for commit in "$TESTED" ${WITH_ITS_RUN:+"$WITH_ITS_RUN"}; do
            gh api --silent "repos/$GITHUB_REPOSITORY/statuses/$commit" -f "state=$STATE" \
              -f "context=science-engine/<<name>>" \
              -f "target_url=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"
          done
