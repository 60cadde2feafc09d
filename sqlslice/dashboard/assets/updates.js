// Applies the updates that page.py sends. Two answers under way at once may bring the same one. The later
// is passed over, since drawing a part again would clear what was typed into it meanwhile.
window.dash_clientside = {
  ...window.dash_clientside,
  sqlslice: {
    apply(updates) {
      const { callback_context: context, set_props: setProps } = window.dash_clientside;
      const shown = Object.fromEntries(context.states_list[0].map(({ id, value }) => [id.shown, value]));
      for (const { name, key, changes } of updates) {
        if (shown[name] === key) continue;
        setProps({ shown: name }, { data: key });
        for (const [id, props] of changes) setProps(id, props);
      }
    },
  },
};
