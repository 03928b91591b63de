// What scripts/build.js supplies.
declare const WORKER_SOURCE: string;
declare const STYLES: string;

declare module "*.svg" {
  const text: string;
  export default text;
}
