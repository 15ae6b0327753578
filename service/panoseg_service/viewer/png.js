// One-channel PNGs. A canvas would turn class ids into colours, cut depth to 8 bits, and write a mask as RGBA.

export const fromBase64 = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

const SIGNATURE = [0x89, 0x50, 0x4e, 0x47, 0x0d, 0x0a, 0x1a, 0x0a];

/** Whether a file that starts with these bytes is a 16-bit grey PNG, with or without alpha. */
export const isGrey16 = (start) =>
  SIGNATURE.every((byte, i) => start[i] === byte) && start[24] === 16 && !(start[25] & 2);

export async function decodePng(file) {
  const view = new DataView(file.buffer);
  const [width, height, sampleBytes] = [view.getUint32(16), view.getUint32(20), file[24] / 8];
  const chunks = [];
  for (let at = 8; at < file.length; at += 12 + view.getUint32(at)) {
    const type = String.fromCharCode(...file.subarray(at + 4, at + 8));
    if (type === "IDAT") chunks.push(file.subarray(at + 8, at + 8 + view.getUint32(at)));
  }
  const bytes = unfilter(await piped(chunks, new DecompressionStream("deflate")), width * sampleBytes, sampleBytes);
  const wide = () => new Uint16Array(width * height).map((_, i) => 256 * bytes[2 * i] + bytes[2 * i + 1]);
  return { width, height, values: sampleBytes === 1 ? bytes : wide() };
}

/** An 8-bit grey PNG, as a Blob. */
export async function encodePng({ width, height, values }, software) {
  const rows = new Uint8Array(height * (width + 1));
  for (let y = 0; y < height; y++) rows.set(values.subarray(y * width, (y + 1) * width), y * (width + 1) + 1);
  const header = [...bigEndian(width), ...bigEndian(height), 8, 0, 0, 0, 0];
  const data = await piped([rows], new CompressionStream("deflate"));
  const chunks = { IHDR: header, tEXt: new TextEncoder().encode(`Software\0${software}`), IDAT: data, IEND: [] };
  return new Blob([Uint8Array.from(SIGNATURE), ...Object.entries(chunks).flatMap(chunk)], { type: "image/png" });
}

async function piped(parts, transform) {
  return new Uint8Array(await new Response(new Blob(parts).stream().pipeThrough(transform)).arrayBuffer());
}

const bigEndian = (number) => Uint8Array.of(number >>> 24, number >>> 16, number >>> 8, number);

function chunk([type, data]) {
  const body = Uint8Array.from([...new TextEncoder().encode(type), ...data]);
  let crc = ~0;
  for (const byte of body) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return [bigEndian(data.length), body, bigEndian(~crc)];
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
