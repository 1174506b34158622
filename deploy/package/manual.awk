# Turns one --help text into the man page `file`, and prints "NAME SUMMARY" for each command that
# it lists. manual.sh sets the variables.

function roff(text,    out, i, c) {
    for (i = 1; i <= length(text); i++) {
        c = substr(text, i, 1)
        out = out (c in escaped ? escaped[c] : c)
    }
    return "\\&" out
}

function put(line) { print line >file }

# Lines that are laid out by hand stay as they are; the others are filled.
function lay(kind) {
    if (kind != laid)
        put(kind == "fixed" ? ".nf" : ".fi")
    laid = kind
}

function heading(name) {
    lay("filled")
    put(".SH " name)
    part = name
    gap = 0
}

function command(name, about) {
    print name, about
    related = related ",\n.BR " title "-" name " (" section ")"
}

BEGIN {
    escaped["\\"] = "\\e"
    escaped["-"] = "\\-"
    escaped["'"] = "\\(aq"
    escaped["`"] = "\\(ga"
    put(".\\\" Generated from warden's --help.")
    put(".TH " toupper(title) " " section " " date " \"" version "\"")
    put(".nh\n.ad l")
    heading("NAME")
    put(title " \\- " substr(roff(summary), 3))
    heading("SYNOPSIS")
    related = title == "warden" ? ".BR warden-executor (8)" : ".BR warden (1)"
}

NR == 1 { listing = / COMMAND \[--help\]$/ }

/^$/ {
    gap = 1
    if (part == "SYNOPSIS")
        heading(listing ? "COMMANDS" : "DESCRIPTION")
    next
}

part == "SYNOPSIS" {
    sub(/^(usage: )? */, "")
    if (match($0, /[a-z]+ --help  +/))
        command(substr($0, RSTART, index(substr($0, RSTART), " ") - 1), substr($0, RSTART + RLENGTH))
    put((/^warden/ ? ".br\n" : "") roff($0))
    next
}

/^[Ee]xamples?[:,]/ {
    heading("EXAMPLE")
    sub(/^[Ee]xamples?[:,] */, "")
}

# "  TERM  what it means"
part != "EXAMPLE" && /^  [^ ]/ && match(substr($0, 3), /  +/) {
    term = substr($0, 3, RSTART - 1)
    about = substr($0, RSTART + RLENGTH + 2)
    if (listing)
        command(term, about)
    lay("filled")
    put(".TP\n\\fB" roff(term) "\\fR\n" roff(about))
    gap = 0
    tagged = 1
    next
}

tagged && !gap && /^    / {
    sub(/^ +/, "")
    put(roff($0))
    next
}

$0 != "" {
    if (gap || tagged)
        put(".PP")
    gap = tagged = 0
    lay(part == "EXAMPLE" || /^ / ? "fixed" : "filled")
    put(roff($0))
}

END {
    heading("SEE ALSO")
    put(related)
}
