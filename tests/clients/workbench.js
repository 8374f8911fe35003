// Uses VS Code in headless Chromium: node workbench.js SOCKS_PORT URL
// Each line of stdin is one step, as a JSON array of its name and arguments. "done" follows each.
'use strict';

const readline = require('node:readline');
const { chromium } = require('playwright-core');

const [socksPort, url] = process.argv.slice(2);

const steps = {
  async open(page) {
    await page.goto(url);
    await page.locator('.explorer-folders-view').waitFor();
  },

  async append(page, file, text) {
    await page.getByRole('treeitem', { name: file }).dblclick();
    await page.locator('.editor-instance .view-lines').click();
    await page.keyboard.press('Control+End');
    await page.keyboard.type(text);
    const unsaved = page.locator('.tab.dirty');
    await unsaved.waitFor();
    await page.keyboard.press('Control+s');
    await unsaved.waitFor({ state: 'detached' });
  },

  async openTerminal(page, prompt) {
    await page.keyboard.press('Control+Backquote');
    await page.locator('.xterm-rows', { hasText: prompt }).waitFor();
  },

  async run(page, command, output) {
    await page.locator('.terminal-wrapper.active .xterm-screen').click();
    await page.keyboard.type(`${command}\n`);
    await page.locator('.xterm-rows', { hasText: output }).waitFor();
  },
};

async function main() {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: [
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-gpu',
      '--disable-quic',
      '--disable-sync',
      // Loopback addresses go to the proxy, and no other name resolves.
      `--proxy-server=socks5://127.0.0.1:${socksPort}`,
      '--proxy-bypass-list=*;<-loopback>',
      '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
    ],
  });
  try {
    const page = await browser.newPage();
    page.setDefaultTimeout(50_000);
    for await (const line of readline.createInterface({ input: process.stdin })) {
      const [name, ...args] = JSON.parse(line);
      await steps[name](page, ...args);
      console.log('done');
    }
  } finally {
    await browser.close();
  }
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
