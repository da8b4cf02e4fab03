# token_for RESOURCE: prints a token of the node's identity. Azure ML and AKS each
# have their own way to one. This file is plain sh, since an image may have no bash.
token_for() {
	if [ -n "${AZURE_FEDERATED_TOKEN_FILE:-}" ]; then
		curl -sS --max-time 20 -d grant_type=client_credentials -d "client_id=${AZURE_CLIENT_ID:-}" --data-urlencode "scope=${1%/}/.default" \
			-d client_assertion_type=urn:ietf:params:oauth:client-assertion-type:jwt-bearer --data-urlencode "client_assertion@$AZURE_FEDERATED_TOKEN_FILE" \
			"${AZURE_AUTHORITY_HOST%/}/${AZURE_TENANT_ID:-}/oauth2/v2.0/token"
	elif [ -n "${MSI_SECRET:-}" ]; then
		printf 'secret: %s\n' "$MSI_SECRET" | curl -sS --noproxy '*' --max-time 20 -G -H @- -d api-version=2017-09-01 \
			--data-urlencode "resource=$1" -d "clientid=${DEFAULT_IDENTITY_CLIENT_ID:-}" "${MSI_ENDPOINT:-}"
	else
		curl -sS --noproxy '*' --max-time 20 -G -H Metadata:true -d api-version=2018-02-01 \
			--data-urlencode "resource=$1" --data-urlencode "msi_res_id=${EBBNODE_IDENTITY:-}" \
			"${AZURE_POD_IDENTITY_AUTHORITY_HOST:-http://169.254.169.254}/metadata/identity/oauth2/token"
	fi | sed -n 's/.*"access_token" *: *"\([^"]*\)".*/\1/p' | { read -r token || [ -n "$token" ] && printf %s "$token"; }
}
