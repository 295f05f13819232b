#!/bin/sh
# Stands in for a C compiler and an archiver where no C code is linked. It makes their output, empty.
previous=
for word in "$@"; do
    case $previous:$word in
    *:*.a) printf '!<arch>\n' >"$word" ;;
    -o:*) : >"$word" ;;
    esac
    previous=$word
done
