// Logs in with a real Chromium, and writes the text of the last page to a file: browse.cjs CHROMIUM FILE URL
const { renameSync, writeFileSync } = require("node:fs");

const { chromium } = require("playwright-core");

const [executablePath, file, url] = process.argv.slice(2);
// The provider's pages name a web font. Nothing may be looked up.
const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-gpu", "--disable-quic"];

async function logIn() {
  const browser = await chromium.launch({ executablePath, args });
  try {
    const page = await browser.newPage();
    await page.goto(url);
    await page.fill("[name=login]", "user");
    await page.fill("[name=password]", "any");
    await page.click("text=Sign-in >> nth=-1");
    await page.click("button:has-text('Continue')");
    await page.waitForURL(/callback/);
    return await page.innerText("body");
  } finally {
    await browser.close();
  }
}

logIn().catch(String).then((text) => {
  writeFileSync(`${file}.new`, text);
  renameSync(`${file}.new`, file);
});
