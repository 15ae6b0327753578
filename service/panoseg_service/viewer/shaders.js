export const VERTEX = `#version 300 es
void main() {
  // One triangle that covers the canvas.
  gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1);
}`;

export const FRAGMENT = `#version 300 es
precision highp float;
const float PI = 3.14159265;
const vec3 BACKGROUND = vec3(12, 14, 18) / 255.0;

uniform sampler2D photo, labels, palette;
uniform vec2 middle, looking;
uniform vec4 bounds;  // left, top, right, bottom; all angles are in radians
uniform mat3 pose;  // its columns are the photo's axes
uniform float scale, opacity;
uniform bool isFlat;
out vec4 color;

vec2 direction(vec2 offset) {
  if (isFlat) return looking + offset;
  float ahead = cos(looking.y) - offset.y * sin(looking.y);
  float z = sin(looking.y) + offset.y * cos(looking.y);
  vec2 heading = vec2(sin(looking.x), cos(looking.x));
  vec3 ray = vec3(ahead * heading + offset.x * vec2(heading.y, -heading.x), z) * pose;
  return vec2(atan(ray.x, ray.y), atan(ray.z, length(ray.xy)));
}

vec4 colorOf(float id) {
  return texelFetch(palette, ivec2(id * 255.0 + 0.5, 0), 0);
}

// The nine nearest labels vote, so edges stay smooth however far the view is zoomed in.
vec4 tint(vec2 uv, float magnification) {
  vec2 size = vec2(textureSize(labels, 0));
  float ids[9], shares[9];
  for (int i = 0; i < 9; i++) {
    vec2 step = vec2(i % 3 - 1, i / 3 - 1);
    vec2 away = abs(fract(uv * size) - 0.5 - step);
    vec2 bell = mix(0.5 * (1.5 - away) * (1.5 - away), 0.75 - away * away, equal(step, vec2(0)));
    ids[i] = textureLod(labels, (floor(uv * size) + 0.5 + step) / size, 0.0).r;
    shares[i] = bell.x * bell.y;
  }
  bool plain = true;
  for (int i = 1; i < 9; i++) plain = plain && ids[i] == ids[0];
  if (plain) return colorOf(ids[0]);

  vec4 sum = vec4(0);
  float total = 0.0;
  for (int i = 0; i < 9; i++) {
    float votes = 1e-3;
    for (int j = 0; j < 9; j++) votes += ids[j] == ids[i] ? shares[j] : 0.0;
    float weight = shares[i] * pow(votes, clamp(1.5 * magnification - 1.0, 0.0, 30.0));
    sum += weight * colorOf(ids[i]);
    total += weight;
  }
  return sum / total;
}

void main() {
  vec2 offset = (gl_FragCoord.xy - middle) / scale;
  vec2 angles = direction(offset);
  vec2 span = bounds.zw - bounds.xy;
  if (span.x > 2.0 * PI - 1e-4) angles.x = mod(angles.x + PI, 2.0 * PI) - PI;
  vec2 uv = (angles - bounds.xy) / span;
  // The level of detail is set by hand, because the jump in uv at the seam would blur a line down it.
  float magnification = scale * span.x / float(textureSize(photo, 0).x);
  vec3 picture = textureLod(photo, uv, -log2(magnification) - 0.3).rgb;
  vec4 label = opacity * tint(uv, magnification);
  // Under a label the photo fades to grey, or an orange door on a blue wall would not look like its legend.
  picture = mix(picture, vec3(dot(picture, vec3(0.299, 0.587, 0.114))), min(1.0, 1.8 * label.a));
  bool outside = uv != clamp(uv, -1e-5, 1.00001) || (isFlat && abs(offset.x) > PI);
  color = vec4(outside ? BACKGROUND : picture * (1.0 - label.a) + label.rgb, 1);
}`;
