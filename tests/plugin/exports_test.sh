#!/bin/sh
# The library exports what its headers declare, each under a release's version, and nothing else
# but the function that CUDA's driver looks for.
# usage: exports_test.sh LIBRARY HEADER_FOLDER
set -eu
exported=$(nm -D --defined-only "$1" | sed -n 's/.* [^A] //p' | sed 's/@@KBLAME_.*/@/' |
    grep -vx 'InitializeInjection@' | sort)
declared=$(sed -n 's/^KBLAME_API.*[ *]\(kblame_[a-z_]*\)(.*/\1@/p' "$2"/*.h | sort)
[ -n "$declared" ] && [ "$exported" = "$declared" ] && exit 0
printf 'exported:\n%s\ndeclared:\n%s\n' "$exported" "$declared"
exit 1
