#!/bin/sh
# Stands in for a C compiler and an archiver where only Rust is checked. It makes their output, empty.
previous=
for word in "$@"; do
    case $previous:$word in
    -o:* | *:*.a) : >"$word" ;;
    esac
    previous=$word
done
