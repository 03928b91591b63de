/** JSON that was compressed to fit a notebook. explorer/report/packing.py is the other end. */
import { MAX_UNPACKED } from "#model";

export function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  const native = (Uint8Array as { fromBase64?: typeof fromBase64 }).fromBase64;
  if (native) return native(text);
  const binary = atob(text);
  return new Uint8Array(binary.length).map((_, at) => binary.charCodeAt(at));
}

async function inflated(packed: string): Promise<unknown> {
  let size = 0;
  const limit = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output) {
      size += chunk.length;
      if (size > MAX_UNPACKED) output.error();
      else output.enqueue(chunk);
    },
  });
  const bytes = new Blob([fromBase64(packed)]).stream();
  return new Response(
    bytes.pipeThrough(new DecompressionStream("deflate")).pipeThrough(limit),
  ).json();
}

export async function unpack(packed: unknown, name: string): Promise<object> {
  const data = await inflated(String(packed)).catch(() => null);
  if (data && typeof data === "object") return data;
  throw new Error(`${name} is damaged: it cannot be unpacked.`);
}
