/** Each kernel, with the grid and block of its launches and the registers that it uses. */
import { useState } from "preact/hooks";

import type { Kernel, RunRecord } from "#model";
import { count, number } from "../report/format";

const FIRST = 12;

const sizes = (triple: number[]) => triple.map(number).join(" × ");

function Rows({ kernel, withRegisters }: { kernel: Kernel; withRegisters: boolean }) {
  const { name, launches, registers } = kernel;
  const rows = launches.length ? launches : [null];
  return rows.map((launch, i) => (
    <tr>
      {i === 0 && (
        <th scope="row" rowSpan={rows.length}>
          <code>{name}</code>
        </th>
      )}
      {launch ? (
        <>
          <td>{sizes(launch.grid)}</td>
          <td>{sizes(launch.block)}</td>
          <td>{number(launch.count)}</td>
        </>
      ) : (
        <td colSpan={3} class="run-words">
          not launched
        </td>
      )}
      {withRegisters && i === 0 && <td rowSpan={rows.length}>{registers}</td>}
    </tr>
  ));
}

export function Kernels({ record: { kernels, target } }: { record: RunRecord }) {
  const [all, setAll] = useState(false);
  if (!kernels.length) return null;
  const shown = all ? kernels : kernels.slice(0, FIRST);
  const withRegisters = kernels.some(({ registers }) => registers !== null);
  const columns = ["Grid", "Block", "Launches", ...(withRegisters ? ["Registers"] : [])];
  return (
    <section aria-label="Kernels">
      <h4>
        {count(kernels.length, "kernel")}{" "}
        {target === "cpu" && <span class="remark">On the CPU there is no grid or block.</span>}
      </h4>
      {target === "cpu" ? (
        <code>{shown.map(({ name }) => name).join(", ")}</code>
      ) : (
        <table class="run-table">
          <tbody>
            <tr>
              <td />
              {columns.map((name) => (
                <th scope="col">{name}</th>
              ))}
            </tr>
            {shown.map((kernel) => (
              <Rows kernel={kernel} withRegisters={withRegisters} />
            ))}
          </tbody>
        </table>
      )}
      {kernels.length > FIRST && (
        <p>
          <button type="button" class="node-link" onClick={() => setAll(!all)}>
            {all ? `Show the first ${FIRST}` : `Show all ${number(kernels.length)}`}
          </button>
        </p>
      )}
    </section>
  );
}
