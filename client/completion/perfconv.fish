# Completion of perfconvctl and perfconvd for fish. Every word comes from the program's own --help.
# It is installed under the name of each.

# __perfconv_options PROGRAM CONDITION HELP_LINE...
function __perfconv_options -a program condition
    set -l option
    for line in $argv[3..]
        set -l letter
        set -l argument
        set -l text
        if string match -qr -- '^ +(-(?<letter>\w), )?--(?<name>[a-z-]+)( (?<argument>\S+))?,? *(?<text>.*)' $line
            set option -c $program -n $condition -l $name
            set -l value
            switch "$argument"
                case ''
                case DIR
                    set value -x -a '(__fish_complete_directories)'
                case FILE PATH
                    set value -r -F
                case PID
                    set value -x -a '(__fish_complete_pids)'
                case '*|*'
                    set value -x -a (string replace -a '|' ' ' -- $argument)
                case '*'
                    set value -x
            end
            test -z "$letter"; or set -a option -s $letter
            complete $option $value -d "$(string replace -r -- '^[a-z]+  .*' '' "$text")"
        end
        # A row of a table of choices.
        if set -q option[1]; and string match -qr -- '   (?<choice>[a-z]+)  +(?<meaning>\S.*)' $line
            complete $option -x -a $choice -d $meaning
        end
    end
end

function __perfconv_command -a name
    set -l help (perfconvctl $name --help)
    set -l condition "__fish_seen_subcommand_from $name"
    set -l operand (string split ' ' -- $help[1])[4]

    __perfconv_options perfconvctl $condition $help
    if string match -qr '^\[?FILE' -- "$operand"
        complete -c perfconvctl -n $condition -F
    else if string match -qr '^[a-z]+\|' -- "$operand"
        complete -c perfconvctl -n $condition -a (string replace -a '|' ' ' -- $operand)
    end
end

function __perfconv_recorded_command
    set -l words (commandline -opc) (commandline -ct)
    set -l dashes (contains -i -- -- $words[..-2]); or return
    complete -C "$(string join -- ' ' $words[(math $dashes + 1)..])"
end

if test (status basename) = perfconvd.fish
    complete -c perfconvd -f
    complete -c perfconvd -l version
    __perfconv_options perfconvd true (perfconvd --help)
else
    set -l help (perfconvctl --help)
    set -l rows (string match -r -- '^  [a-z]+  .*' $help | string trim)
    set -l no_command "not __fish_seen_subcommand_from $(string split -f1 ' ' -- $rows | string join ' ')"

    complete -c perfconvctl -f
    __perfconv_options perfconvctl $no_command $help
    for row in $rows
        set -l parts (string split -m1 ' ' -- $row | string trim)
        complete -c perfconvctl -n $no_command -a $parts[1] -d $parts[2]
        __perfconv_command $parts[1]
    end
    complete -c perfconvctl -n '__fish_seen_subcommand_from record' -a '(__perfconv_recorded_command)'
end
