// Where the view looks, and how directions (in degrees) map to the canvas (in CSS pixels) and back.

const RADIANS = Math.PI / 180;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const wrap = (yaw) => yaw - 360 * Math.floor((yaw + 180) / 360);

export class Camera {
  constructor(canvas, { yaw_range, pitch_range }, flat) {
    Object.assign(this, { canvas, yawRange: yaw_range, pitchRange: pitch_range, flat, yaw: 0, zoom: 1 });
    this.pitch = (pitch_range[0] + pitch_range[1]) / 2 - 8;
  }

  get wraps() {
    return this.yawRange[1] >= 180;
  }

  /** Pixels per radian at the centre. Unzoomed, the flat view fits the photo and the 360° view spans 100°. */
  get scale() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!this.flat) return (this.zoom * Math.max(width, height)) / 2 / Math.tan(50 * RADIANS);
    const span = ([low, high]) => (high - low) * RADIANS;
    return this.zoom * Math.min(width / span(this.yawRange), height / span(this.pitchRange));
  }

  /** Change any of yaw, pitch, zoom and flat, as far as the photo stays in view. */
  set(changes) {
    Object.assign(this, changes);
    this.zoom = clamp(this.zoom, this.flat ? 1 : 0.6, 12);
    const within = (angle, [low, high], pixels) => {
      const margin = this.flat ? Math.min(pixels / this.scale / RADIANS, high - low) / 2 : 0;
      return clamp(angle, low + margin, high - margin);
    };
    this.yaw = this.wraps ? wrap(this.yaw) : within(this.yaw, this.yawRange, this.canvas.clientWidth);
    this.pitch = within(this.pitch, this.pitchRange, this.canvas.clientHeight);
  }

  /** Move the picture by so many pixels. */
  drag(x, y) {
    this.set({ yaw: this.yaw - x / this.scale / RADIANS, pitch: this.pitch + y / this.scale / RADIANS });
  }

  /** The shader does the same for every pixel. */
  toAngles(x, y) {
    const right = (x - this.canvas.clientWidth / 2) / this.scale;
    const up = (this.canvas.clientHeight / 2 - y) / this.scale;
    if (this.flat) {
      return Math.abs(right) > Math.PI
        ? null
        : { yaw: wrap(this.yaw + right / RADIANS), pitch: this.pitch + up / RADIANS };
    }
    const [ahead, z] = turned(1, up, this.pitch);
    return {
      yaw: wrap(this.yaw + Math.atan2(right, ahead) / RADIANS),
      pitch: Math.atan2(z, Math.hypot(right, ahead)) / RADIANS,
    };
  }

  /** Null for a direction behind the camera. */
  toCanvas(yaw, pitch) {
    let [right, up] = [wrap(yaw - this.yaw) * RADIANS, (pitch - this.pitch) * RADIANS];
    if (!this.flat) {
      const radius = Math.cos(pitch * RADIANS);
      const [ahead, z] = turned(radius * Math.cos(right), Math.sin(pitch * RADIANS), -this.pitch);
      if (ahead < 0.05) return null;
      [right, up] = [(radius * Math.sin(right)) / ahead, z / ahead];
    }
    return [this.canvas.clientWidth / 2 + right * this.scale, this.canvas.clientHeight / 2 - up * this.scale];
  }
}

function turned(x, y, degrees) {
  const [cos, sin] = [Math.cos(degrees * RADIANS), Math.sin(degrees * RADIANS)];
  return [x * cos - y * sin, x * sin + y * cos];
}
