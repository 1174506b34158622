# The flags of curl 7.88. docs/commands.md has the format.
# A flag that changes a request, its destination or what is printed of it is never harmless.
program: curl
syntax: getopt

switches: [anyauth, append -a, basic, cert-status, compressed, compressed-ssh, create-dirs, crlf,
           digest, disable -q, disable-eprt, disable-epsv, disallow-username-in-url,
           doh-cert-status, doh-insecure, fail -f, fail-early, fail-with-body, false-start,
           form-escape, ftp-create-dirs, ftp-pasv, ftp-pret, ftp-skip-pasv-ip, ftp-ssl-ccc,
           ftp-ssl-control, get -G, globoff -g, haproxy-protocol, head -I, help -h, http0.9,
           http1.0 -0, http1.1, http2, http2-prior-knowledge, http3, http3-only,
           ignore-content-length, include -i, insecure -k, ipv4 -4, ipv6 -6,
           junk-session-cookies -j, list-only -l, location -L, location-trusted,
           mail-rcpt-allowfails, manual -M, metalink, negotiate, netrc -n, netrc-optional,
           'next -:', no-alpn, no-buffer -N, no-clobber, no-keepalive, no-npn, no-progress-meter,
           no-sessionid, ntlm, ntlm-wb, parallel -Z, parallel-immediate, path-as-is, post301,
           post302, post303, 'progress-bar -#', proxy-anyauth, proxy-basic, proxy-digest,
           proxy-insecure, proxy-negotiate, proxy-ntlm, proxy-ssl-allow-beast,
           proxy-ssl-auto-client-cert, proxy-tlsv1, proxytunnel -p, raw, remote-header-name -J,
           remote-name -O, remote-name-all, remote-time -R, remove-on-error, retry-all-errors,
           retry-connrefused, sasl-ir, show-error -S, silent -s, socks5-basic, socks5-gssapi,
           socks5-gssapi-nec, ssl, ssl-allow-beast, ssl-auto-client-cert, ssl-no-revoke, ssl-reqd,
           ssl-revoke-best-effort, sslv2 -2, sslv3 -3, styled-output, suppress-connect-headers,
           tcp-fastopen, tcp-nodelay, tftp-no-options, tlsv1 -1, tlsv1.0, tlsv1.1, tlsv1.2, tlsv1.3,
           tr-encoding, trace-time, use-ascii -B, verbose -v, version -V, xattr]
values: [abstract-unix-socket, alt-svc, aws-sigv4, cacert, capath, cert -E, cert-type, ciphers,
         config -K, connect-timeout, connect-to, continue-at -C, cookie -b, cookie-jar -c,
         create-file-mode, crlfile, curves, data -d, data-ascii, data-binary, data-raw,
         data-urlencode, delegation, dns-interface, dns-ipv4-addr, dns-ipv6-addr, dns-servers,
         doh-url, dump-header -D, egd-file, engine, etag-compare, etag-save, expect100-timeout,
         form -F, form-string, ftp-account, ftp-alternative-to-user, ftp-method, ftp-port -P,
         ftp-ssl-ccc-mode, happy-eyeballs-timeout-ms, header -H, hostpubmd5, hostpubsha256, hsts,
         interface, json, keepalive-time, key, key-type, krb, libcurl, limit-rate, local-port,
         login-options, mail-auth, mail-from, mail-rcpt, max-filesize, max-redirs, max-time -m,
         netrc-file, noproxy, oauth2-bearer, output -o, output-dir, parallel-max, pass,
         pinnedpubkey, preproxy, proto, proto-default, proto-redir, proxy -x, proxy-cacert,
         proxy-capath, proxy-cert, proxy-cert-type, proxy-ciphers, proxy-crlfile, proxy-header,
         proxy-key, proxy-key-type, proxy-pass, proxy-pinnedpubkey, proxy-service-name,
         proxy-tls13-ciphers, proxy-tlsauthtype, proxy-tlspassword, proxy-tlsuser, proxy-user -U,
         proxy1.0, pubkey, quote -Q, random-file, range -r, rate, referer -e, request -X,
         request-target, resolve, retry, retry-delay, retry-max-time, sasl-authzid, service-name,
         socks4, socks4a, socks5, socks5-gssapi-service, socks5-hostname, speed-limit -Y,
         speed-time -y, stderr, telnet-option -t, tftp-blksize, time-cond -z, tls-max,
         tls13-ciphers, tlsauthtype, tlspassword, tlsuser, trace, trace-ascii, unix-socket,
         upload-file -T, url, url-query, user -u, user-agent -A, write-out -w]
harmless: [connect-timeout, disable, fail, globoff, max-time, no-buffer, no-progress-meter,
           progress-bar, show-error, silent]
positional: [next]
