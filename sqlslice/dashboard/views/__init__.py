"""What each part of the page shows. Text from the data goes in as text, never as markup."""
