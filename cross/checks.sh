# shellcheck shell=bash
# The test harness of the package's tests, on the host and in the guest.

passed=0
failed=0

# Runs a function as a test, which fails at its first failing command. Its name is the report's line.
check() {
    local log status started=$SECONDS
    log=$(mktemp)
    # Bash ignores `set -e` throughout a command whose status is being tested, so this one's is not.
    set +e
    (
        set -eE
        trap 'echo "failed at ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2' ERR
        "$@"
    ) >"$log" 2>&1
    status=$?
    set -e

    if ((status == 0)); then
        echo "ok    ${1//_/ } ($((SECONDS - started)) s)"
        sed -n 's/^note: /      /p' "$log"
        passed=$((passed + 1))
    else
        echo "FAIL  ${1//_/ }"
        tail -n 30 "$log" | sed 's/^/      /'
        failed=$((failed + 1))
    fi
    rm "$log"
}

# Adds a figure to a test's report.
note() {
    echo "note: $*"
}

# Succeeds if the command fails. Unlike `!`, it stops the test otherwise.
refute() {
    if "$@"; then
        echo "unexpectedly succeeded: $*" >&2
        return 1
    fi
}

# Usage: eventually SECONDS COMMAND...
eventually() {
    local limit=$1 deadline=$((SECONDS + $1))
    shift
    until "$@"; do
        if ((SECONDS >= deadline)); then
            echo "still false after $limit s: $*" >&2
            return 1
        fi
        sleep 1
    done
}

summarise() {
    echo "$passed passed, $failed failed"
    ((failed == 0))
}
