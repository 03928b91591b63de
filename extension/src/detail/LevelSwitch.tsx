/** Chooses between a converter's IR and its low-level IR, if it has one. */

interface Props {
  ir: string;
  lowLevelIr: string;
  low: boolean;
  setLow: (low: boolean) => void;
}

export function LevelSwitch({ ir, lowLevelIr, low, setLow }: Props) {
  if (!lowLevelIr) return null;
  return (
    <div class="switch" role="group" aria-label="Level">
      <button type="button" aria-pressed={!low} onClick={() => setLow(false)}>
        {ir}
      </button>
      <button type="button" aria-pressed={low} onClick={() => setLow(true)}>
        {lowLevelIr}
      </button>
    </div>
  );
}
