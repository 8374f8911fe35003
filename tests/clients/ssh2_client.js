// Sends a file by sftp, runs a command and prints what came back as JSON.
// node ssh2_client.js MODULE PROXY_COMMAND HOST_KEY_BASE64 LOCAL_FILE REMOTE_FILE COMMAND
'use strict';

const { spawn } = require('node:child_process');
const { once } = require('node:events');
const { Duplex } = require('node:stream');
const { text } = require('node:stream/consumers');
const { promisify } = require('node:util');

const [library, proxyCommand, hostKey, localFile, remoteFile, command] = process.argv.slice(2);
const { Client } = require(library);

const call = (object, method, ...args) => promisify(object[method]).apply(object, args);

async function main() {
  const proxy = spawn('sh', ['-c', proxyCommand], { stdio: ['pipe', 'pipe', 'inherit'] });
  const client = new Client();
  client.connect({
    sock: Duplex.from({ readable: proxy.stdout, writable: proxy.stdin }),
    username: 'agent',
    hostVerifier: (key) => key.toString('base64') === hostKey,
  });
  await once(client, 'ready');

  const sftp = await call(client, 'sftp');
  await call(sftp, 'fastPut', localFile, remoteFile);
  await call(sftp, 'fastGet', remoteFile, `${localFile}.back`);

  const channel = await call(client, 'exec', command);
  channel.end('input\n');
  const [stdout, stderr, [status]] = await Promise.all([
    text(channel.iterator({ destroyOnReturn: false })),
    text(channel.stderr),
    once(channel, 'exit'),
  ]);
  console.log(JSON.stringify({ stdout, stderr, status }));
  client.end();
}

main().catch((error) => {
  console.error(error.message);
  process.exit(1);
});
