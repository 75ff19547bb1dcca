// The dashboard's tests that need no cluster. They share one browser.
import "./dashboard/access.js";
import "./dashboard/audit.js";
import "./dashboard/figures.js";
import "./dashboard/links.js";
import "./dashboard/market.js";
import "./dashboard/staged.js";
import "./dashboard/what-if.js";
