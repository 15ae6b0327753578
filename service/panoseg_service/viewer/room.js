// The panel's account of the room: its figures, its doors and windows, and its contents.

import { byId, element, fillList, swatch } from "./dom.js";
import { objectRow } from "./lists.js";
import { area, metres, percent } from "./wording.js";

export function showRoom(result, onChoose) {
  const { reply, scene, hasScale } = result;
  byId("no-scale").hidden = hasScale;
  byId("no-room").hidden = !hasScale || Boolean(reply.room);
  byId("room-lists").hidden = !reply.room;
  const fact = ([name, value, title = ""]) =>
    element("div", { title }, element("dt", {}, name), element("dd", {}, value));
  byId("facts").replaceChildren(...facts(reply).filter(Boolean).map(fact));

  const sill = ({ opening: { label, bottom_m } }) => (label === "door" ? "" : `sill ${metres(bottom_m)}`);
  fillList(
    "openings",
    scene.openings.map((object) => objectRow(result, object, sill(object), onChoose)),
  );
  const contents = Object.entries(reply.room?.contents ?? {}).map(([label, count]) => {
    const color = reply.classes.find(({ name }) => name === label)?.color;
    return element("span", {}, swatch(color), label, element("b", {}, count));
  });
  fillList("contents", contents);
}

function facts({ room, depth, ceiling_height_m }) {
  const height = room?.height_m ?? ceiling_height_m;
  return [
    room && ["Floor area", area(room.floor_area_m2), "The whole floor, also under the furniture"],
    height && ["Ceiling height", metres(height)],
    room && ["Perimeter", `${room.perimeter_m.toFixed(1)} m`],
    room && ["Wall area", area(room.wall_area_m2), "Without the doors and windows"],
    room && ["Walls seen", percent(room.seen), "The share of the outline that the photo shows. The rest is inferred"],
    depth ? ["Depth unit", depth.unit] : room && ["Camera height", metres(room.camera_height_m)],
  ];
}
