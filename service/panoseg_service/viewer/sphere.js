// Directions. One is `{ yaw, pitch }` in degrees, or a vector with x right, y ahead and z up.

export const RADIANS = Math.PI / 180;
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const wrap = (yaw) => yaw - 360 * Math.floor((yaw + 180) / 360);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

export function toVector({ yaw, pitch }) {
  const radius = Math.cos(pitch * RADIANS);
  return [radius * Math.sin(yaw * RADIANS), radius * Math.cos(yaw * RADIANS), Math.sin(pitch * RADIANS)];
}

export function toDirection([x, y, z]) {
  return { yaw: Math.atan2(x, y) / RADIANS, pitch: Math.atan2(z, Math.hypot(x, y)) / RADIANS };
}

export const degreesBetween = (a, b) => Math.acos(clamp(dot(toVector(a), toVector(b)), -1, 1)) / RADIANS;

/** Turn a point of a plane anticlockwise. */
export function turned(x, y, degrees) {
  const [cos, sin] = [Math.cos(degrees * RADIANS), Math.sin(degrees * RADIANS)];
  return [x * cos - y * sin, x * sin + y * cos];
}

/** How the photo's axes lie in level ones. As in GPano, the camera looks up by `pitch`, then dips its right by `roll`. */
export class Pose {
  constructor({ pitch = 0, roll = 0 } = {}) {
    const level = ([x, y, z]) => {
      [z, x] = turned(z, x, roll);
      return [x, ...turned(y, z, pitch)];
    };
    this.axes = [
      [1, 0, 0],
      [0, 1, 0],
      [0, 0, 1],
    ].map(level);
  }

  /** Where in the photo a level vector points. */
  toPhoto(vector) {
    return toDirection(this.axes.map((axis) => dot(axis, vector)));
  }

  toLevel(direction) {
    const vector = toVector(direction);
    return toDirection(
      [0, 1, 2].map((i) =>
        dot(
          this.axes.map((axis) => axis[i]),
          vector,
        ),
      ),
    );
  }
}
