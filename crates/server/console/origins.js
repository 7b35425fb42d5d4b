// What a session can start from: images and snapshots.

import { clock, size } from "./format.js";
import { sectionItem, showSection } from "./sections.js";
import { sessionName } from "./sessions.js";

/** @param {{image: string, total_bytes: number, downloaded_bytes: number, unpacked_bytes: number}} pull */
function progress({ total_bytes, downloaded_bytes, unpacked_bytes }) {
  const [step, bytes] =
    downloaded_bytes < total_bytes ? ["downloading", downloaded_bytes] : ["unpacking", unpacked_bytes];
  return `${step}, ${Math.floor((100 * bytes) / (total_bytes || 1))}%`;
}

/** @param {{images: Record<string, {images: any[], pulls: any[]}>, snapshots: any[]}} overview */
export function showOrigins({ images, snapshots }) {
  const imageItems = Object.entries(images).flatMap(([runner, list]) => {
    const where = runner && `on ${runner}`;
    const pulls = list.pulls.map((pull) => [pull.image, [progress(pull), where]]);
    return [...pulls, ...list.images.map(({ names, image_id, bytes }) => [names[0] ?? image_id, [size(bytes), where]])];
  });
  const snapshotItems = snapshots.map(({ snapshot_id, session_id, image, bytes, created_at_ms }) => [
    snapshot_id,
    [`of ${sessionName(session_id)}`, image, size(bytes), clock(created_at_ms)],
  ]);
  showSection("images", imageItems, (item) => sectionItem(...item));
  showSection("snapshots", snapshotItems.reverse(), (item) => sectionItem(...item));
}
