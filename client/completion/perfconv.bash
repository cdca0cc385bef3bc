# shellcheck shell=bash
# Completion of perfconvctl and perfconvd for bash. Every word comes from the program's own --help.

# _perfconv_argument OPTION <HELP: the name of the option's value, such as FILE; nothing if it takes none.
_perfconv_argument() {
    awk -v option="$1" '/^ +-/ {
        sub(/^ +/, ""); sub(/  .*/, ""); sub(/,/, "")
        for (i = 1; i <= NF && $i ~ /^-/; i++) found += $i == option
        if (found) { print $i; exit }
    }'
}

# _perfconv_choices OPTION <HELP: those listed as a|b|c, or in a table that begins on the option's line.
_perfconv_choices() {
    awk -v option="$1" '
        /^ +-/ || !NF { inside = $1 == option }
        inside && $2 ~ /\|/ { gsub(/\|/, "\n", $2); print $2 }
        inside && match($0, /   [a-z]+  +[^ ]/) { split(substr($0, RSTART), words); print words[1] }'
}

_perfconv_reply() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "$cur")
}

_perfconv_files() {
    compopt -o filenames 2>/dev/null
    _perfconv_reply "$1"
}

_perfconv() {
    local cur prev words cword split command='' operands=0 help i
    _init_completion -s || return
    local program=${words[0]/#\~\//$HOME/}

    help=$("$program" --help 2>/dev/null)
    for ((i = 1; i < cword; i++)); do
        if [[ ${words[i]} == -- && $command == record ]]; then
            # COMP_WORDS is also split at = and :, so it may be longer.
            until [[ ${COMP_WORDS[i]} == -- ]]; do ((++i)); done
            _command_offset $((i + 1))
            return
        elif [[ ${words[i]} == -* ]]; then
            [[ -z $(_perfconv_argument "${words[i]}" <<<"$help") ]] || ((++i))
        elif [[ -z $command ]]; then
            command=${words[i]}
            help=$("$program" "$command" --help 2>/dev/null)
        else
            ((++operands))
        fi
    done

    case $(_perfconv_argument "$prev" <<<"$help") in
    '') [[ $split == false ]] || return ;;
    DIR) _perfconv_files -d; return ;;
    FILE | PATH) _perfconv_files -f; return ;;
    PID) _pids; return ;;
    *) _perfconv_reply -W "$(_perfconv_choices "$prev" <<<"$help")"; return ;;
    esac

    local operand
    operand=$(awk 'NR == 1 { print $4 }' <<<"$help")
    if [[ $cur != -* && -z $command && $help == *Commands:* ]]; then
        _perfconv_reply -W "$(awk '!NF { inside = 0 } inside { print $1 } /^Commands:/ { inside = 1 }' <<<"$help")"
    elif [[ $cur != -* && ($operands == 0 && $operand == FILE* || $operand == \[FILE*...) ]]; then
        _perfconv_files -f
    elif [[ $cur != -* && $operands == 0 && $operand == [a-z]*\|* ]]; then
        _perfconv_reply -W "${operand//|/ }"
    else
        _perfconv_reply -W "$(grep -oE -- '^ +(-[a-zA-Z], )?--[a-z-]+(, --[a-z-]+)?' <<<"$help" | grep -oE -- '--[a-z-]+')"
    fi
}

complete -F _perfconv perfconvctl perfconvd
