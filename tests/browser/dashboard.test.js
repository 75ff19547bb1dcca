// The dashboard's tests that need no cluster. They share one browser.
import "./dashboard/access.js";
import "./dashboard/market.js";
import "./dashboard/staged.js";
import "./dashboard/what-if.js";
