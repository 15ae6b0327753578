// Draws the photo under its labels with WebGL 2.

import { FRAGMENT, VERTEX } from "./shaders.js";
import { RADIANS } from "./sphere.js";

const TEXTURES = ["photo", "labels", "palette"];
const radians = (...angles) => angles.map((angle) => angle * RADIANS);

export class Renderer {
  constructor(canvas) {
    const gl = (this.gl = canvas.getContext("webgl2", { alpha: false, antialias: false, depth: false }));
    if (!gl) throw new Error("This page needs WebGL 2, which is switched off or missing in this browser.");
    this.program = gl.createProgram();
    for (const [type, source] of [
      [gl.VERTEX_SHADER, VERTEX],
      [gl.FRAGMENT_SHADER, FRAGMENT],
    ]) {
      const shader = gl.createShader(type);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(this.program, shader);
    }
    gl.linkProgram(this.program);
    gl.useProgram(this.program);
    gl.pixelStorei(gl.UNPACK_ALIGNMENT, 1);
    TEXTURES.forEach((name, unit) => {
      this.#select(name);
      gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
      gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, name === "photo" ? gl.LINEAR_MIPMAP_LINEAR : gl.NEAREST);
      gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_T, gl.CLAMP_TO_EDGE);
      gl.uniform1i(this.#uniform(name), unit);
    });
  }

  get widestTexture() {
    return this.gl.getParameter(this.gl.MAX_TEXTURE_SIZE);
  }

  load({ photo, labels }, wraps) {
    const { gl } = this;
    const edges = () => gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_S, wraps ? gl.REPEAT : gl.CLAMP_TO_EDGE);
    this.#select("photo");
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, photo);
    gl.generateMipmap(gl.TEXTURE_2D);
    edges();
    this.#select("labels");
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.R8, labels.width, labels.height, 0, gl.RED, gl.UNSIGNED_BYTE, labels.values);
    edges();
  }

  /** Tints the pixels of the `classes` given, and leaves the others bare. */
  draw(camera, classes, opacity) {
    const { gl } = this;
    const { canvas, yawRange, pitchRange } = camera;
    const palette = new DataView(new ArrayBuffer(256 * 4));
    for (const { id, color } of classes) palette.setUint32(4 * id, parseInt(`${color.slice(1)}ff`, 16));
    this.#select("palette");
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, 256, 1, 0, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(palette.buffer));

    gl.viewport(0, 0, canvas.width, canvas.height);
    gl.uniform2f(this.#uniform("middle"), canvas.width / 2, canvas.height / 2);
    gl.uniform2fv(this.#uniform("looking"), radians(camera.yaw, camera.pitch));
    gl.uniform4fv(this.#uniform("bounds"), radians(yawRange[0], pitchRange[1], yawRange[1], pitchRange[0]));
    gl.uniformMatrix3fv(this.#uniform("pose"), false, camera.pose.axes.flat());
    gl.uniform1f(this.#uniform("scale"), (camera.scale * canvas.width) / canvas.clientWidth);
    gl.uniform1f(this.#uniform("opacity"), opacity);
    gl.uniform1i(this.#uniform("isFlat"), camera.flat);
    gl.drawArrays(gl.TRIANGLES, 0, 3);
  }

  #select(texture) {
    this.gl.activeTexture(this.gl.TEXTURE0 + TEXTURES.indexOf(texture));
  }

  #uniform(name) {
    return this.gl.getUniformLocation(this.program, name);
  }
}
