#!/bin/sh
# The library exports what its header declares, each under a release's version, and nothing else.
# usage: exports_test.sh LIBRARY HEADER
set -eu
exported=$(nm -D --defined-only "$1" | sed -n 's/.* [^A] //p' | sed 's/@@KBLAME_.*/@/' | sort)
declared=$(sed -n 's/^KBLAME_API.*[ *]\(kblame_[a-z_]*\)(.*/\1@/p' "$2" | sort)
[ -n "$declared" ] && [ "$exported" = "$declared" ] && exit 0
printf 'exported:\n%s\ndeclared:\n%s\n' "$exported" "$declared"
exit 1
