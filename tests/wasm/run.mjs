// Runs the module that is named on the command line. It must need no imports.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';

const { instance } = await WebAssembly.instantiate(readFileSync(process.argv[2]));
assert.equal(instance.exports.run(), 5);
console.log('wasm32: ok');
