// Where the view looks, and how the photo's directions map to the canvas (in CSS pixels) and back.

import { Pose, RADIANS, clamp, toDirection, toVector, turned, wrap } from "./sphere.js";

const AS_STORED = new Pose();

export class Camera {
  yaw = 0;
  zoom = 1;
  /** What the keyboard points at. It leaves the middle where the flat view can move no further. */
  aim;
  #tilt;

  constructor(canvas, { reply: { yaw_range, pitch_range }, pose }, flat) {
    Object.assign(this, { canvas, yawRange: yaw_range, pitchRange: pitch_range, flat });
    // A partial panorama is not levelled, since its edges bound the view.
    this.#tilt = this.wraps && pitch_range[1] - pitch_range[0] >= 180 ? pose : AS_STORED;
    this.pitch = (pitch_range[0] + pitch_range[1]) / 2 - 8;
    this.aim = { yaw: this.yaw, pitch: this.pitch };
  }

  get wraps() {
    return this.yawRange[1] >= 180;
  }

  /** How the photo lies in the axes of `yaw` and `pitch`: the 360° view stands upright. */
  get pose() {
    return this.flat ? AS_STORED : this.#tilt;
  }

  /** The direction of the photo that is aimed at. */
  get target() {
    return this.#inPhoto(this.aim);
  }

  /** Pixels per radian at the centre. Unzoomed, the flat view fits the photo and the 360° view spans 100°. */
  get scale() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!this.flat) return (this.zoom * Math.max(width, height)) / 2 / Math.tan(50 * RADIANS);
    const span = ([low, high]) => (high - low) * RADIANS;
    return this.zoom * Math.min(width / span(this.yawRange), height / span(this.pitchRange));
  }

  /** The degrees from the view's left edge to its right. */
  get fieldOfView() {
    const half = this.canvas.clientWidth / 2 / this.scale;
    return (2 * (this.flat ? Math.min(half, Math.PI) : Math.atan(half))) / RADIANS;
  }

  /** Aim somewhere or zoom, and follow the aim as far as the photo stays in view. */
  set({ yaw = this.aim.yaw, pitch = this.aim.pitch, zoom = this.zoom } = {}) {
    this.zoom = clamp(zoom, this.flat ? 1 : 0.6, 12);
    this.aim = { yaw: this.wraps ? wrap(yaw) : clamp(yaw, ...this.yawRange), pitch: clamp(pitch, ...this.pitchRange) };
    const within = (angle, [low, high], pixels) => {
      const margin = this.flat ? Math.min(this.#degrees(pixels), high - low) / 2 : 0;
      return clamp(angle, low + margin, high - margin);
    };
    this.yaw = this.wraps ? this.aim.yaw : within(yaw, this.yawRange, this.canvas.clientWidth);
    this.pitch = within(pitch, this.pitchRange, this.canvas.clientHeight);
  }

  setFlat(flat) {
    const { target } = this;
    this.flat = flat;
    this.set({ ...this.pose.toLevel(target), zoom: 1, ...(flat && { yaw: 0 }) });
  }

  /** Move the picture by so many pixels. */
  drag(x, y) {
    this.set({ yaw: this.yaw - this.#degrees(x), pitch: this.pitch + this.#degrees(y) });
  }

  moveAim(x, y) {
    this.set({ yaw: this.aim.yaw + this.#degrees(x), pitch: this.aim.pitch - this.#degrees(y) });
  }

  /** Zoom, and keep what lies at this point of the canvas there. */
  zoomAt(factor, x, y) {
    const held = this.#inView(x, y);
    this.set({ zoom: this.zoom * factor });
    const [right, up] = this.#offset(x, y);
    if (this.flat) return this.set({ yaw: held.yaw - right / RADIANS, pitch: held.pitch - up / RADIANS });
    // The pitch at which the point's ray is as high as `held` again. Beyond a pole, it is the second of two.
    const height = (Math.sin(held.pitch * RADIANS) * Math.hypot(right, 1, up)) / Math.hypot(1, up);
    const lift = Math.asin(clamp(height, -1, 1)) / RADIANS;
    const beyondPole = Math.abs(wrap(held.yaw - this.yaw)) > 90;
    const pitch = clamp((beyondPole ? Math.sign(lift) * 180 - lift : lift) - Math.atan(up) / RADIANS, -90, 90);
    this.set({ yaw: held.yaw - Math.atan2(right, turned(1, up, pitch)[0]) / RADIANS, pitch });
  }

  /** The photo's direction at a point of the canvas, or null beside the flat view. The shader does the same. */
  toAngles(x, y) {
    return this.flat && Math.abs(this.#offset(x, y)[0]) > Math.PI ? null : this.#inPhoto(this.#inView(x, y));
  }

  /** Null for a direction behind the camera. */
  toCanvas(direction) {
    const { yaw, pitch } = this.flat ? direction : this.pose.toLevel(direction);
    const across = this.wraps ? wrap(yaw - this.yaw) : yaw - this.yaw;
    let [right, up] = [across * RADIANS, (pitch - this.pitch) * RADIANS];
    if (!this.flat) {
      const [x, y, z] = toVector({ yaw: across, pitch });
      const [ahead, above] = turned(y, z, -this.pitch);
      if (ahead < 0.05) return null;
      [right, up] = [x / ahead, above / ahead];
    }
    return [this.canvas.clientWidth / 2 + right * this.scale, this.canvas.clientHeight / 2 - up * this.scale];
  }

  #degrees(pixels) {
    return pixels / this.scale / RADIANS;
  }

  #offset(x, y) {
    return [(x - this.canvas.clientWidth / 2) / this.scale, (this.canvas.clientHeight / 2 - y) / this.scale];
  }

  #inView(x, y) {
    const [right, up] = this.#offset(x, y);
    if (this.flat) return { yaw: this.yaw + right / RADIANS, pitch: this.pitch + up / RADIANS };
    const { yaw, pitch } = toDirection([right, ...turned(1, up, this.pitch)]);
    return { yaw: this.yaw + yaw, pitch };
  }

  #inPhoto({ yaw, pitch }) {
    if (this.pose !== AS_STORED) return this.pose.toPhoto(toVector({ yaw, pitch }));
    return { yaw: this.wraps ? wrap(yaw) : yaw, pitch };
  }
}
