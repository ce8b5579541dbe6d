# Bash completion for psm-quiesce(8).

# Sets COMPREPLY from the lines of its input. They may be job IDs, so they are never expanded.
_psm_quiesce_offer() {
	local line quoted
	while IFS= read -r line; do
		[[ $line == "$cur"* ]] || continue
		printf -v quoted %q "$line"
		COMPREPLY+=("$quoted")
	done
}

_psm_quiesce_ports() {
	local path device
	for path in /sys/class/infiniband/*/ports/*; do
		device=${path#/sys/class/infiniband/}
		[[ ! -e $path ]] || printf '%s:%s\n' "${device%%/*}" "${path##*/}"
	done
}

_psm_quiesce_jobs() {
	timeout 1 "${words[0]}" status --json 2>/dev/null | grep -o '"job":"[^"\\]*"' |
		cut -d '"' -f 4 | sort -u
}

_psm_quiesce() {
	local cur prev words cword split command='' operand='' options='' i
	_init_completion -s -n : || return

	for ((i = 1; i < cword; i++)); do
		case ${words[i]} in
		--job | --for | --timeout | --sluid | --reason | --config | --since | --port | --topology) ((i++)) ;;
		-*) ;;
		*) [[ -z $command ]] && command=${words[i]} || operand=${words[i]} ;;
		esac
	done

	case $prev in
	--job) _psm_quiesce_offer < <(_psm_quiesce_jobs) && return ;;
	--port) _psm_quiesce_offer < <(_psm_quiesce_ports); __ltrim_colon_completions "$cur"; return ;;
	--config | --topology) _filedir; return ;;
	--for | --timeout | --sluid | --reason | --since) return ;;
	esac
	[[ $split != true ]] || return

	case $command in
	'') options=--version ;;
	status) options=--brief ;;
	events) options=--job ;;
	release) options='--job --all' ;;
	resume-all) options='--unless-running --every-rank' ;;
	outages) options='--since --port --job' ;;
	report) options='--since --topology'; [[ $cur == -* ]] || { _filedir; return; } ;;
	check) options='--strict --config' ;;
	wait-active) options='--timeout --config' ;;
	hold) options='--for --job --reason --maintenance --if-present' ;;
	drill) options='--for --job' ;;
	job-start | job-end) options=--sluid ;;
	esac

	_psm_quiesce_offer < <(
		case $cur:$operand:$command in
		-*) tr ' ' '\n' <<<"$options --json --help" ;;
		*::) printf '%s\n' status ps events job check clear wait-active hold release drill mode \
			reload resume-all job-start job-end outages report ;;
		*::clear | *::wait-active | *::drill) _psm_quiesce_ports ;;
		*::mode) printf '%s\n' enforce observe default ;;
		*::job | *::job-start | *::job-end) _psm_quiesce_jobs ;;
		esac
	)
	__ltrim_colon_completions "$cur"
}

complete -F _psm_quiesce psm-quiesce
