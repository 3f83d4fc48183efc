// The API's manual: its commands name this server, and can be copied.

for (const address of document.querySelectorAll(".address")) {
  address.textContent = new URL("./", location).href;
}

// Browsers offer the clipboard only to pages on HTTPS or on this machine.
for (const button of navigator.clipboard ? document.querySelectorAll(".command button") : []) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(button.previousElementSibling.textContent);
    button.textContent = "Copied";
  });
  button.addEventListener("blur", () => (button.textContent = "Copy"));
}
