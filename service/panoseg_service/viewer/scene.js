// A reply, decoded, and what lies in any direction of it. An outline is a list of edges, each a pair of directions.

import { decodePng, fromBase64 } from "./png.js";
import { Pose, clamp, degreesBetween } from "./sphere.js";

// Outlines are rounded, so a direction on the photo's very edge could miss them all.
const INSET_DEGREES = 0.02;

export async function loadScene(reply) {
  const [photo, labels, confidence, distance] = await Promise.all([
    createImageBitmap(new Blob([fromBase64(reply.photo_jpg)])),
    ...[reply.labels_png, reply.confidence_png, reply.distance_png].map((text) => text && decodePng(fromBase64(text))),
  ]);
  const classes = new Map(reply.classes.map((entry) => [entry.id, entry]));
  const pose = new Pose(reply.pose ?? {});
  const objects = reply.instances.map((instance) => ({ ...instance, outline: ringEdges(instance.polygons) }));
  const openings = (reply.room?.openings ?? []).map((opening) => openingObject(opening, objects, reply, pose));
  const counts = new Map();
  // Openings first, so that the room's doors count from 1 whatever else is seen through them.
  for (const object of new Set([...openings, ...objects])) {
    counts.set(object.label, (counts.get(object.label) ?? 0) + 1);
    object.name = `${object.label} ${counts.get(object.label)}`;
    object.color = reply.classes.find(({ name }) => name === object.label)?.color ?? "gray";
  }
  const walls = reply.room ? wallEdges(reply.room, pose) : [];
  return { reply, photo, labels, confidence, distance, classes, pose, objects, openings, walls };
}

/** The class, confidence and distance in a direction, or null where the photo has no picture. */
export function probe(scene, direction) {
  const inside = withinPhoto(scene, direction);
  if (!inside) return null;
  const [[left, right], [bottom, top]] = [scene.reply.yaw_range, scene.reply.pitch_range];
  const [u, v] = [(inside.yaw - left) / (right - left), (top - inside.pitch) / (top - bottom)];
  const read = ({ width, height, values }) => values[Math.floor(v * height) * width + Math.floor(u * width)];
  const entry = scene.classes.get(read(scene.labels));
  return (
    entry && {
      ...entry,
      confidence: read(scene.confidence) / 255,
      distance: scene.distance && read(scene.distance) / 1000,
    }
  );
}

export function objectAt(scene, direction) {
  const { yaw, pitch } = withinPhoto(scene, direction) ?? {};
  const crosses = ([a, b]) =>
    a.pitch > pitch !== b.pitch > pitch && yaw < a.yaw + ((pitch - a.pitch) * (b.yaw - a.yaw)) / (b.pitch - a.pitch);
  return scene.objects.find(({ outline }) => outline.filter(crosses).length % 2);
}

/** Rings are closed along the seam and the poles, where the object itself has no edge. */
export function trueEdges({ outline }) {
  const along = (a, b, limit) => Math.abs(a) === limit && a === b;
  return outline.filter(([a, b]) => !along(a.yaw, b.yaw, 180) && !along(a.pitch, b.pitch, 90));
}

/** Where to look to see an object, and how many degrees round that it reaches. */
export function viewOf(object, looking) {
  const corners = trueEdges(object).map(([corner]) => corner);
  const reach = corners.map((corner) => degreesBetween(corner, object)).sort((a, b) => a - b);
  // From the middle of a floor or of the walls no edge is in sight, so those are shown at their nearest edge.
  if (!(reach[0] > 25 || reach.at(-1) > 70)) return { direction: object, radius: reach.at(-1) ?? 90 };
  const nearer = (a, b) => (degreesBetween(a, looking) <= degreesBetween(b, looking) ? a : b);
  return { direction: corners.reduce(nearer), radius: 90 };
}

function withinPhoto({ reply }, { yaw, pitch }) {
  const within = (angle, [low, high]) =>
    angle >= low && angle <= high ? clamp(angle, low + INSET_DEGREES, high - INSET_DEGREES) : NaN;
  const inside = { yaw: within(yaw, reply.yaw_range), pitch: within(pitch, reply.pitch_range) };
  return Number.isNaN(inside.yaw + inside.pitch) ? null : inside;
}

const joined = (ring) => ring.map((point, i) => [ring.at(i - 1), point]);
const ringEdges = (rings) => rings.flatMap((ring) => joined(ring.map(([yaw, pitch]) => ({ yaw, pitch }))));

/** The instance that an opening is, or a stand-in for one that has no instance of its own. */
function openingObject(opening, objects, { room }, pose) {
  const instance = objects.find((object) => object.id === opening.instance && !object.opening);
  if (instance) return Object.assign(instance, { opening });
  const { label, start_m: start, end_m: end } = opening;
  const [low, high] = [opening.bottom_m, opening.top_m].map((height) => height - room.camera_height_m);
  const frame = [
    [...start, low],
    [...end, low],
    [...end, high],
    [...start, high],
  ];
  const middle = pose.toPhoto(between(frame[0], frame[2], 0.5));
  return { label, opening, ...middle, outline: joined(frame).flatMap((line) => lineEdges(line, pose)) };
}

/** The foot and the top of each wall, and the corners between them. */
function wallEdges({ outline_m, camera_height_m, height_m }, pose) {
  const ringAt = (height) => outline_m.map((corner) => [...corner, height - camera_height_m]);
  const [foot, top] = [ringAt(0), ringAt(height_m)];
  const lines = [...joined(foot), ...joined(top), ...top.map((corner, i) => [corner, foot[i]])];
  return lines.flatMap((line) => lineEdges(line, pose));
}

/** A straight line of the room, in pieces short enough to bend with the flat view. */
function lineEdges([from, to], pose, pieces = 64) {
  const points = Array.from({ length: pieces + 1 }, (_, i) => pose.toPhoto(between(from, to, i / pieces)));
  return joined(points).slice(1);
}

const between = (from, to, share) => from.map((value, axis) => value + share * (to[axis] - value));
