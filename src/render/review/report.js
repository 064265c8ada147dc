// Starts the review view of a report.

import { ReviewView } from "./review.js";

const [reviewRoot, dataScript] = ["review", "data"].map((id) => /** @type {HTMLElement} */ (document.getElementById(id)));
const reportView = new ReviewView(reviewRoot, JSON.parse(dataScript.textContent));
addEventListener("hashchange", () => reportView.drawView());
