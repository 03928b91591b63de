/** The kinds of thing that a .irx file or a notebook output holds. */
import { Changes } from "./changes";
import { Lesson } from "./lesson";
import { Report } from "./schema";
import { Scoreboard } from "./scoreboard";

export const KINDS = { report: Report, lesson: Lesson, comparison: Changes, survey: Scoreboard };

export type Document = Report | Lesson | Changes | Scoreboard;

export const isReport = (document: Document): document is Report => "nodes" in document;
export const isLesson = (document: Document): document is Lesson => "expression" in document;
export const isChanges = (document: Document): document is Changes => "rows" in document;
export const isScoreboard = (document: Document): document is Scoreboard => "programs" in document;
