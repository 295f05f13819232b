#!/bin/sh
# Prints the compiler's flags for binaries that are to be installed.
set -eu

flags=${RUSTFLAGS:-}
if [ "$(uname -s)" = Darwin ]; then
    # Otherwise the hook would load system frameworks that only `msg` uses.
    flags="$flags -C link-arg=-Wl,-dead_strip_dylibs"
elif [ -f "$("${CC:-cc}" -print-file-name=libc.a)" ]; then
    # A static binary starts sooner, and runs on any distribution. In one, getrandom must be told to use the system call.
    flags="$flags -C target-feature=+crt-static -C relocation-model=static --cfg getrandom_backend=\"linux_getrandom\""
fi
printf '%s\n' "$flags"
