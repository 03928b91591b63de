/** JSON that was compressed to fit a notebook. explorer/report/packing.py is the other end. */

const MAX_UNPACKED = 256 << 20; // bytes

export async function unpack(packed: string): Promise<unknown> {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
  let size = 0;
  const limit = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output) {
      size += chunk.length;
      if (size > MAX_UNPACKED) output.error();
      else output.enqueue(chunk);
    },
  });
  const inflated = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(inflated.pipeThrough(limit)).json();
}
