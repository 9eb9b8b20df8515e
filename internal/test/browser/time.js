// For the benchmark: prints the median milliseconds in which a page gets and parses the dataset list.
import { launchChromium } from "./launch.js";

const [base, token, rounds] = process.argv.slice(2);
const browser = await launchChromium();
const page = await browser.newPage({ extraHTTPHeaders: token ? { Authorization: `Bearer ${token}` } : {} });
await page.goto(`${base}pool`); // any document on that origin will do
// Without the browser's own cache. fetch's options for that would also tell the server to refetch.
const devtools = await page.context().newCDPSession(page);
const times = [];
for (let round = 0; round <= Number(rounds); round++) {
  await devtools.send("Network.clearBrowserCache");
  times.push(
    await page.evaluate(async () => {
      const startTime = performance.now();
      const response = await fetch("pool/dataset");
      if (!(await response.json()).length) throw new Error(`status ${response.status}`);
      return performance.now() - startTime;
    }),
  );
}
times.shift(); // the first warms the browser up
console.log(times.sort((a, b) => a - b)[Math.floor(times.length / 2)]);
await browser.close();
