# shellcheck shell=bash
# Bash completion for rdma-mapctl(8). The program itself says which words fit.

_rdma_mapctl() {
	local words=() action current kept='' word i

	# Readline splits words at ":" and "=", which addresses and options contain. Join them again.
	for ((i = 1; i <= COMP_CWORD; i++)); do
		word=${COMP_WORDS[i]}
		if ((i > 1)) && [[ $word == [:=]* || ( -n $word && ${COMP_WORDS[i - 1]} == *[:=] ) ]]; then
			words[-1]+=$word
		else
			words+=("$word")
		fi
	done
	current=${words[-1]}
	# Readline replaces only what follows the last of those characters.
	[[ $current != *=* ]] || kept=${current%=*}=
	[[ ${current#"$kept"} != *:* || ${COMP_WORDBREAKS-} != *:* ]] || kept=${current%:*}:

	COMPREPLY=()
	{
		IFS= read -r action
		while IFS= read -r word; do
			printf -v word %q "${word#"$kept"}"
			COMPREPLY+=("${word//\\,/,}")
		done < <(LC_ALL=C sort -u)
	} < <("${COMP_WORDS[0]}" --complete "${words[@]}" 2>/dev/null)

	# The first line names what only the shell knows, such as files.
	current=${current#"$kept"}
	if [[ $action == hostname && -n $current ]]; then
		mapfile -t COMPREPLY < <(compgen -A hostname -P "${current%"${current##*,}"}" -- "${current##*,}")
	elif [[ -n $action && $action != hostname ]]; then
		compopt -o filenames 2>/dev/null
		mapfile -t COMPREPLY < <(compgen -A "$action" -- "$current")
	fi
}

complete -F _rdma_mapctl rdma-mapctl
