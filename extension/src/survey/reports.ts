/** Unpacks the report behind a survey's cell. `irx.pack` in explorer/report/ is the other end. */
import type { Entry, Report } from "#model";
import { unpack } from "../report/packed";
import { markOf } from "../report/format";
import { readAs } from "../report/read";

/** Asks the kernel for a program's packed reports. */
export type FetchRow = (program: string) => Promise<string | null>;

export async function reportOf(entry: Entry, column: number, fetchRow?: FetchRow): Promise<Report> {
  const name = `The report on ${entry.name}`;
  const packed = entry.reports ?? (await fetchRow?.(entry.name));
  if (!packed) {
    throw new Error(
      `${name} is too large to be kept in a notebook. Run the cell again to open it. ` +
        'The survey\'s save("survey.html") keeps every report.',
    );
  }
  const row = (await unpack(packed, name)) as unknown[];
  const report = readAs("report", row[column], name);
  if (markOf(report) !== entry.cells[column]?.state) {
    throw new Error(`${name} is damaged: it contradicts its cell.`);
  }
  return report;
}
