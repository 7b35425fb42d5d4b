#!/bin/bash
# ssh for git in the sandbox: it goes through the session's proxy, and knows the hosts that the owner does.
if [[ $1 == --tunnel ]]; then
  proxy=${SOCKS_PROXY#*//}
  exec 3<>"/dev/tcp/${proxy%:*}/${proxy##*:}" || exit
  host=$2
  [[ $host != *:* ]] || host=[$host]
  printf 'CONNECT %s:%s HTTP/1.1\r\nHost: %s:%s\r\n\r\n' "$host" "$3" "$host" "$3" >&3
  read -r _ status _ <&3
  while read -r line <&3 && [[ $line != $'\r' ]]; do :; done
  if [[ $status != 200 ]]; then
    cat <&3 >&2
    exit 1
  fi
  cat <&3 &
  exec >&-
  cat >&3
  kill $! 2>/dev/null
  exit
fi
# In a user namespace the system's own config seems to belong to a stranger, and ssh would refuse it.
config=~/.ssh/config
[[ -f $config ]] || config=/dev/null
options=(-F "$config" -o 'GlobalKnownHostsFile=/etc/ssh/ssh_known_hosts /run/runward/lent/known_hosts')
[[ -z ${SOCKS_PROXY-} ]] || options+=(-o "ProxyCommand=$0 --tunnel %h %p")
exec ssh "${options[@]}" "$@"
