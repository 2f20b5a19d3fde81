#!/bin/sh
# Lays out the image's whole file system in DIR: the binary, the libraries that it links, and Debian's CA roots.
set -eu
[ $# -eq 2 ] || { echo "usage: $0 BINARY DIR" >&2; exit 2; }
binary=$1 root=$2
umask 022

install -D -m 755 "$binary" "$root/usr/local/bin/syncgate"
libraries=$(ldd "$binary")
echo "$libraries" | grep -o '/[^ ]*' | while read -r library; do
  install -D -m 755 "$library" "$root$library"
done
for file in /etc/ssl/certs/ca-certificates.crt /usr/share/doc/ca-certificates/copyright \
  /usr/share/doc/libc6/copyright /usr/share/doc/libgcc-s1/copyright; do
  install -D -m 644 "$file" "$root$file"
done
