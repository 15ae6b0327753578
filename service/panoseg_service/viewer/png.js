// The values in the server's one-channel PNGs. A canvas would turn class ids into colours and cut depth to 8 bits.

export const fromBase64 = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

export async function decodePng(file) {
  const view = new DataView(file.buffer);
  const [width, height, sampleBytes] = [view.getUint32(16), view.getUint32(20), file[24] / 8];
  const chunks = [];
  for (let at = 8; at < file.length; at += 12 + view.getUint32(at)) {
    const type = String.fromCharCode(...file.subarray(at + 4, at + 8));
    if (type === "IDAT") chunks.push(file.subarray(at + 8, at + 8 + view.getUint32(at)));
  }
  const inflated = new Blob(chunks).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = unfilter(new Uint8Array(await new Response(inflated).arrayBuffer()), width * sampleBytes, sampleBytes);
  const wide = () => new Uint16Array(width * height).map((_, i) => 256 * bytes[2 * i] + bytes[2 * i + 1]);
  return { width, height, values: sampleBytes === 1 ? bytes : wide() };
}

// Each row names one of these, and holds its bytes' differences from what it predicts.
const PREDICTORS = [null, (left) => left, (_, up) => up, (left, up) => (left + up) >> 1, paeth];

function unfilter(rows, rowBytes, step) {
  const height = rows.length / (rowBytes + 1);
  const bytes = new Uint8Array(height * rowBytes);
  let above = new Uint8Array(rowBytes);
  for (let y = 0, at = 0; y < height; y++, at += rowBytes + 1) {
    const row = bytes.subarray(y * rowBytes, (y + 1) * rowBytes);
    const predict = PREDICTORS[rows[at]];
    row.set(rows.subarray(at + 1, at + 1 + rowBytes));
    for (let x = 0; predict && x < rowBytes; x++) {
      row[x] += x < step ? predict(0, above[x], 0) : predict(row[x - step], above[x], above[x - step]);
    }
    above = row;
  }
  return bytes;
}

function paeth(left, up, corner) {
  const [a, b, c] = [Math.abs(up - corner), Math.abs(left - corner), Math.abs(left + up - 2 * corner)];
  return a <= b && a <= c ? left : b <= c ? up : corner;
}
