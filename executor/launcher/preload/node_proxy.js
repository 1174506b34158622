// Node ignores HTTPS_PROXY, so NODE_OPTIONS loads this into each Node of a job that has a network.
// It sends TLS and plain HTTP to the proxy from beneath fetch(), http, https and http2. No wall
// depends on it: a connection that it misses reaches nothing.
'use strict';
const net = require('net');
const tls = require('tls');
const {Duplex} = require('stream');

const PROXY = {host: '127.0.0.1', port: 3128};
const OWN_LOOPBACK = /^(localhost|127\.0\.0\.1|0\.0\.0\.0|::1?|sandbox)$/i;
const hostPorts = (process.env.SANDBOX_HOST_PORTS || '').split(' ');

// From connect(options), connect(port, host, options) or Node's own list of those.
function readCall(args) {
    const all = Array.isArray(args[0]) ? args[0] : args;
    const options = Object.assign({}, ...all.filter((each) => typeof each === 'object'));
    if (typeof all[0] !== 'object')
        options.port = all[0];
    if (typeof all[1] === 'string')
        options.host = all[1];
    const host = options.host || 'localhost';
    const goesOut = !options.path && !options.socket && options.port > 0 &&
        (!OWN_LOOPBACK.test(host) || hostPorts.includes(String(options.port)));
    const target = `${net.isIPv6(host) ? `[${host}]` : host}:${options.port}`;
    return {options, host, target, goesOut, done: all.find((each) => typeof each === 'function')};
}

// What `socket` carries after the proxy's answer to CONNECT.
function tunnel(socket, target) {
    const stream = new Duplex({
        read: () => socket.resume(),
        write: (bytes, _, done) => socket.write(bytes, done),
        final: (done) => socket.end(done),
        destroy(error, done) {
            socket.destroy();
            done(error);
        },
    });
    let head = '';
    socket.on('data', function onHead(bytes) {
        head += bytes.toString('latin1');
        if (!head.includes('\r\n\r\n'))
            return;
        socket.removeListener('data', onHead);
        if (!head.startsWith('HTTP/1.1 200 ')) {
            stream.destroy(new Error(head.slice('HTTP/1.1 '.length, head.indexOf('\r'))));
            return;
        }
        const pass = (more) => stream.push(more) || socket.pause();
        socket.on('data', pass);
        pass(Buffer.from(head.slice(head.indexOf('\r\n\r\n') + 4), 'latin1'));
    });
    socket.on('end', () => stream.push(null));
    socket.on('error', (error) => stream.destroy(error));
    socket.write(`CONNECT ${target} HTTP/1.1\r\nHost: ${target}\r\n\r\n`);
    return stream;
}

const connectTls = tls.connect;
tls.connect = function connect(...args) {
    const {options, host, target, goesOut, done} = readCall(args);
    if (!goesOut)
        return connectTls.apply(this, args);
    const socket = net.connect(PROXY);
    const servername = options.servername || (net.isIP(host) ? undefined : host);
    const secure = connectTls({...options, servername, socket: tunnel(socket, target)}, done);
    for (const name of ['ref', 'unref']) // so that an idle connection keeps no program alive
        secure[name] = () => socket[name]() && secure;
    return secure;
};

// The proxy takes one request on each connection, and wants its whole URL.
const connectPlain = net.Socket.prototype.connect;
net.Socket.prototype.connect = function connect(...args) {
    const {options, target, goesOut, done} = readCall(args);
    if (!goesOut || this.encrypted)
        return connectPlain.apply(this, args);
    connectPlain.call(this, {...options, ...PROXY, family: 4}, done);
    this.write = (first, ...rest) => {
        delete this.write;
        const isText = typeof first === 'string';
        return this.write(isText ? first.replace(/^[A-Z]+ (?=\/)/, `$&http://${target}`) : first,
                          ...rest);
    };
    return this;
};
