#!/bin/sh
# Prints C source that holds the named files, as common/embedded.h describes.
set -eu

echo '#include "common/embedded.h"'
n=0
for file; do
    n=$((n + 1))
    printf '__asm__(".pushsection .rodata; start%d: .incbin \\"%s\\"; end%d: .byte 0; .popsection");\n' \
        "$n" "$file" "$n"
    printf 'extern const char start%d[], end%d[];\n' "$n" "$n"
done
echo 'const struct embedded_file embedded_files[] = {'
n=0
for file; do
    n=$((n + 1))
    printf '    {"%s", start%d, end%d},\n' "$file" "$n" "$n"
done
echo '    {0}};'
