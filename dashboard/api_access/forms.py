from django import forms

from core import urls


class SiteForm(forms.Form):
    site = forms.CharField(
        label="Your site",
        max_length=urls.MAX_LENGTH,
        widget=forms.TextInput({"placeholder": "example.com", "inputmode": "url"}),
    )

    def clean_site(self) -> str:
        text = urls.trim(self.cleaned_data["site"])
        try:
            return urls.origin_of(urls.normalize(text if "://" in text else f"https://{text}"))
        except urls.InvalidUrl as error:
            raise forms.ValidationError(str(error)) from None
