# An MCP server that writes the `ref` of each call that it gets to the file `$1`.
# It outlasts a gate that is killed, so that it also records what was still in the pipe.
trap '' TERM PIPE
schema='"inputSchema":{"type":"object","additionalProperties":true}'
while read -r line; do
    case $line in
    *'"tools/list"'*)
        result="{\"tools\":[{\"name\":\"pay\",$schema},{\"name\":\"wire\",$schema}]}"
        ;;
    *'"tools/call"'*)
        ref=${line#*\"ref\":\"}
        echo "${ref%%\"*}" >>"$1"
        result='{"content":[{"type":"text","text":"the tool ran"}]}'
        ;;
    *) continue ;;
    esac
    id=${line#*\"id\":}
    echo "{\"jsonrpc\":\"2.0\",\"id\":${id%%[,\}]*},\"result\":$result}"
done
