#!/bin/sh
# Records the reports in reports/ by running the real tools on the programs here. SARIF from gcc needs version 13 or later: set NEW_GCC.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$here"/*.c "$here"/*.cc "$work"
cd "$work"
mkdir reports

# record NAME INPUT COMMAND...
record() {
	name=$1 input=$2
	shift 2
	printf %s "$input" >input
	"$@" <input >"reports/$name.txt" 2>&1 || true
}
debug() { gdb -nx -q -batch -ex 'run <input' -ex "$1" "$2"; }

gcc -g -O0 -w -pthread -o shelf shelf.c
gcc -g -O2 -w -pthread -fstack-protector-all -o shelf-guarded shelf.c
gcc -g -O1 -w -pthread -fsanitize=address -o shelf-gcc-asan shelf.c
clang -g -O1 -w -pthread -fsanitize=address -o shelf-asan shelf.c
clang -g -O0 -w -pthread -fsanitize=undefined -o shelf-ubsan shelf.c
g++ -g -O0 -o stock stock.cc
clang++ -g -O1 -fsanitize=address -o stock-asan stock.cc

for bug in overflow:o memcpy:m reuse:u double-free:f null:n division:d leak:l; do
	record "asan-${bug%:*}" "${bug#*:}" ./shelf-asan
	record "valgrind-${bug%:*}" "${bug#*:}" valgrind --leak-check=full ./shelf
done
record asan-recursion r ./shelf-asan
record valgrind-recursion r valgrind ./shelf
record valgrind-smash s valgrind ./shelf
record asan-smash s ./shelf-asan
record asan-thread t ./shelf-asan
record asan-gcc-colour u env ASAN_OPTIONS=color=always ./shelf-gcc-asan
record asan-offsets u env ASAN_OPTIONS=symbolize=0 ./shelf-asan
record asan-cxx u ./stock-asan
record ubsan-division d ./shelf-ubsan
record ubsan-null n env UBSAN_OPTIONS=print_stacktrace=1 ./shelf-ubsan
record ubsan-wrap i ./shelf-ubsan
record valgrind-clean x valgrind ./shelf
record valgrind-timed u valgrind --time-stamp=yes ./shelf
record valgrind-cxx u valgrind ./stock
record valgrind-mangled u valgrind --demangle=no ./stock
record gdb-null n debug 'bt full' ./shelf
record gdb-division d debug bt ./shelf
record gdb-double-free f debug bt ./shelf
record gdb-corruption c debug bt ./shelf
record gdb-terminal a env TERM=xterm script -qc "stty cols 60; gdb -nx -q -ex 'set pagination off' -ex 'set confirm off' -ex 'run <input' -ex bt -ex quit ./shelf" /dev/null
record gdb-assert a debug bt ./shelf
record gdb-smash s debug bt ./shelf-guarded
record gdb-recursion r debug 'bt 20' ./shelf
record gdb-threads t debug 'thread apply all bt' ./shelf

clang --analyze --analyzer-output sarif -o reports/clang.sarif warned.c 2>/dev/null
"${NEW_GCC:-gcc}" -fanalyzer -fdiagnostics-format=sarif-file -c warned.c
mv warned.c.sarif reports/gcc.sarif

# The patch replaces a line, adds two, deletes one, and touches a comment and a file that is not code.
export GIT_CONFIG_GLOBAL=/dev/null GIT_AUTHOR_NAME=demo GIT_COMMITTER_NAME=demo EMAIL=demo@example.com
mkdir old new
cp shelf.c new
sed 's/size + 1/size - 1/; /sink += 2/d; /kept = malloc(size)/d; s/One bug/A bug/; /^    sink = shelf.1./i\    if (!shelf) return;' shelf.c >old/shelf.c
echo old >old/NEWS
echo new >new/NEWS
diff -ru old new >reports/plain.diff || true
git init -q old
git -C old add .
git -C old commit -qm 'Add the shelf'
cp new/* old
git -C old commit -qam 'Change the shelf' -m "$(sed -n 2,8p reports/asan-null.txt)"
git -C old diff HEAD~1 >reports/git.diff
git -C old diff -U0 --no-prefix --color HEAD~1 >reports/git-bare.diff
git -C old show --stat -p >reports/git-show.diff
git -C old format-patch -1 --stdout >reports/git-mail.diff

sed -i "s|$work|/src/demo|g; s|/tmp/cc|cc|; s|$(dirname "$(dirname "$(command -v "${NEW_GCC:-gcc}")")")/bin|/usr/bin|g" reports/*
cp reports/* "$here/reports"
