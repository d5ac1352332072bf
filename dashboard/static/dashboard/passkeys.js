// Connects the page's passkey button to allauth's script, without code in the page.
"use strict";

{
  const button = document.querySelector("[data-passkey]");
  allauth.webauthn.forms[button.dataset.passkey]({
    ids: {
      add: button.id,
      authenticate: button.id,
      login: button.id,
      credential: "id_credential",
      passwordless: "id_passwordless",
    },
    data: JSON.parse(button.dataset.options ?? "{}"),
  });
  document.addEventListener("allauth.error", (event) => {
    event.preventDefault();
    document.getElementById("passkey-failed").hidden = false;
  });
}
