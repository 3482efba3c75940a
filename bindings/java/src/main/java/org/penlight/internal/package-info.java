/** What the public packages share. Nothing here is for apps, and any of it may change. */
package org.penlight.internal;
