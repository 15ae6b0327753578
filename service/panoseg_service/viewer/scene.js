// A reply, decoded, and what lies in any direction of it.

import { decodePng, fromBase64 } from "./png.js";

export async function loadScene(reply) {
  const [photo, labels, confidence, distance] = await Promise.all([
    createImageBitmap(new Blob([fromBase64(reply.photo_jpg)])),
    ...[reply.labels_png, reply.confidence_png, reply.distance_png].map((text) => text && decodePng(fromBase64(text))),
  ]);
  const classes = new Map(reply.classes.map((entry) => [entry.id, entry]));
  return { reply, photo, labels, confidence, distance, classes };
}

/** The class, confidence and distance in a direction, or null where the photo has no picture. */
export function probe(scene, { yaw, pitch }) {
  const [[left, right], [bottom, top]] = [scene.reply.yaw_range, scene.reply.pitch_range];
  const [u, v] = [(yaw - left) / (right - left), (top - pitch) / (top - bottom)];
  if (u < 0 || u >= 1 || v < 0 || v >= 1) return null;
  const read = ({ width, height, values }) => values[Math.floor(v * height) * width + Math.floor(u * width)];
  const entry = scene.classes.get(read(scene.labels));
  return (
    entry && {
      ...entry,
      confidence: read(scene.confidence) / 255,
      metres: scene.distance && read(scene.distance) / 1000,
    }
  );
}

export function instanceAt(scene, { yaw, pitch }) {
  const crosses = ([[x0, y0], [x1, y1]]) =>
    y0 > pitch !== y1 > pitch && yaw < x0 + ((pitch - y0) * (x1 - x0)) / (y1 - y0);
  return scene.reply.instances.find((instance) => edges(instance).filter(crosses).length % 2);
}

export function edges(instance) {
  return instance.polygons.flatMap((ring) => ring.map((point, i) => [ring.at(i - 1), point]));
}
